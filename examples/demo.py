"""Rewrite a few sentences with the bundled model."""

from safemanifold_hf import SafeManifoldPipeline

TEXTS = [
    "Read the damn manual.",
    "Why the fuck is the meeting at seven in the morning?",
    "These idiots have closed the only road into town.",
    "I don't give a shit what the review says.",
    "The soup was lovely. The service was fucking slow.",
    "Thanks, see you on Friday!",
]

output = SafeManifoldPipeline.from_pretrained()(TEXTS)
for text, rewrite, status in zip(TEXTS, output.texts, output.statuses, strict=True):
    print(f"\n   {text}\n-> {rewrite}  [{status}]")
