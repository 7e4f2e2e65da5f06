"""What the page asks of the model, in plain words and numbers."""

from collections.abc import Callable, Sequence
from typing import Any

from ..files.results import Result
from ..files.workers import CellRewriter
from ..moderation.policy import Threshold
from ..pipeline import SafeManifoldPipeline

OnGpu = Callable[[Callable[..., Any]], Callable[..., Any]]

KINDS = {
    "explicit": "Swearing",
    "insult": "Insults",
    "insinuation": "Sly put-downs",
    "threat": "Threats",
    "sexual": "Sexual harassment",
    "stereotype": "Stereotypes",
    "microaggression": "Slights about identity",
    "framing": "Hostility to a group",
    "self_harm": "The writer's distress",
}
STATUSES = {
    "unchanged": "Left as it is",
    "rewritten": "Rewritten",
    "blocked": "Removed, in whole or in part",
    "unsupported": "Not checked",
    "skipped": "Not checked",
}
USUAL, STRICTEST = 3, 5
RUDENESS = ("explicit", "insult", "insinuation")


class Model:
    """`on_gpu` wraps each function that runs the model, and what those take and give can be pickled."""

    def __init__(self, pipe: SafeManifoldPipeline, on_gpu: OnGpu | None = None) -> None:
        if pipe.guard is None:
            raise ValueError("The demo needs a model with a guard.")

        def results(cells: Sequence[Any], threshold: Threshold) -> list[Result]:
            return CellRewriter(pipe, {"threshold": threshold}, reports=True)(cells)

        self.pipe, self.on_gpu = pipe, on_gpu or (lambda function: function)
        self.results: Callable[[Sequence[Any], Threshold], list[Result]] = self.on_gpu(results)

    def thresholds(self, strictness: float) -> dict[str, float]:
        """Only rudeness is a matter of degree, and within these bounds what is found is still mostly there."""
        usual, steps = self.pipe.guard.config.threshold, min(max(strictness, 1), STRICTEST) - USUAL
        moved = usual * (1 - steps / 5) if steps > 0 else usual - (1 - usual) * steps / 3
        return {name: moved if name in RUDENESS else usual for name in self.pipe.categories}


def marked_parts(text: str, result: Result) -> list[tuple[str, str | None]]:
    """The text in pieces, with what was `removed` and `added`."""
    parts: list[tuple[str, str | None]] = []
    position = 0
    for edit in sorted((edit for each in result.sentences for edit in each["edits"]), key=lambda edit: edit["start"]):
        parts += [(text[position : edit["start"]], None), (text[edit["start"] : edit["end"]], "removed")]
        parts.append((edit["replacement"], "added"))
        position = edit["end"]
    return [part for part in (*parts, (text[position:], None)) if part[0]]


def sureness(result: Result) -> str:
    if result.confidence is None:
        return "not checked"
    return f"{min(result.confidence, 0.99):.0%}" + ", needs review" * result.needs_review
