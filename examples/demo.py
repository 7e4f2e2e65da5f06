"""Rewrite a few sentences with the bundled model."""

from huggingface_hub import hf_hub_download
from transformers.utils.logging import disable_progress_bar

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.constants import BART_LARGE, PINNED_REVISIONS

TEXTS = [
    "Read the damn manual.",
    "Why the fuck is the meeting at seven in the morning?",
    "These idiots have closed the only road into town.",
    "I don't give a shit what the review says.",
    "The soup was lovely. The service was fucking slow.",
    "Thanks, see you on Friday!",
]

# Loading would fetch BART by itself. Fetching its one large file first leaves a single progress bar.
hf_hub_download(BART_LARGE, "model.safetensors", revision=PINNED_REVISIONS[BART_LARGE])
disable_progress_bar()

output = SafeManifoldPipeline.from_pretrained()(TEXTS)
for text, rewrite, status in zip(TEXTS, output.texts, output.statuses, strict=True):
    print(f"\n   {text}\n-> {rewrite}  [{status}]")
