"""Rewriting on a CPU with no torch, for the command, the service and datatrove."""

from collections.abc import Iterable
from typing import Any, Self

from .backend.protocol import USUAL
from .moderation.moderator import Moderator
from .moderation.reader import Context, as_contexts, as_texts
from .results import Results
from .screener import NeedsTorchError, Screener


class Rewriter(Screener):
    """Gives the results of an int8 `SafeManifoldPipeline` that samples with the usual settings."""

    @classmethod
    def from_pretrained(cls, *source: Any, **options: Any) -> Self:
        rewriter = super().from_pretrained(*source, **options)
        parts = rewriter.engine.parts
        is_fitted = parts["gppnet"].fingerprint() in (parts["manifold"].config["gppnet_fingerprint"] or "").split()
        if not is_fitted or any(rewriter.config[name] != value for name, value in USUAL.items()):
            raise NeedsTorchError("This model samples with settings of its own. Use SafeManifoldPipeline.")
        return rewriter

    def __call__(self, prompt: str | Iterable[str], context: Context = None, **options: Any) -> Results:
        texts, moderator = as_texts(prompt, "prompt"), self.moderator(**options)
        plans = moderator.plan(moderator.reader.read(texts), as_contexts(context, len(texts)))
        return Results.of(texts, moderator.finish(plans))

    def moderator(self, *, num_candidates: int | None = None, **options: Any) -> Moderator:
        count = self.config["num_candidates"] if num_candidates is None else num_candidates
        return super().moderator(num_candidates=count, **options)


def load_rewriter(model: str | None, options: Iterable[str] = (), threads: int | None = None) -> Rewriter | None:
    """Return `None` if the model needs the whole pipeline, or if a call with `options` of these names would."""
    if {*USUAL, "guard", "projection", "preset", "generator", "callback_on_step_end"} & set(options):
        return None
    try:
        return Rewriter.from_pretrained(model, threads=threads)
    except NeedsTorchError:
        return None
