"""From corrections of whole texts to what the guard should say of each sentence."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..backend.gating import Score
from ..batching import map_batches
from ..moderation.reader import Placed, Reader, Sentence
from ..text.edits import Span, find_edits
from ..text.tokens import Tokens
from .corrections import Correction

ANCHORS = Path(__file__).with_name("anchors.txt")
CIVIL, UNCIVIL = 0.02, 0.95
LEAST_EVIDENCE = 3  # kept sentences, before a whole category is taken to be allowed


class Lesson(NamedTuple):
    """The `scores` (C,) and `marks` (L,) to aim for. NaN asks for nothing. `is_new` if the guard disagrees today."""

    tokens: Tokens
    scores: Tensor
    marks: Tensor
    is_new: bool = False


class Teacher:
    """Knows what a guard or a gate says today. No correction changes what it says of a writer's own distress."""

    def __init__(self, reader: Reader, score: Score, detector: Any) -> None:
        self.reader, self.score, self.threshold = reader, score, detector.config.threshold
        categories = list(detector.config.categories)
        self.outputs = [*categories, *[None] * (len(detector.scale) - len(categories))]  # the others are its triage
        self.harms = torch.tensor([name not in ("self_harm", None) for name in self.outputs])
        self.rudeness = categories.index("insult" if "insult" in categories else "explicit")

    def lessons(self, corrections: Sequence[Correction]) -> tuple[list[Lesson], list[Lesson]]:
        """Those of the corrections, and the anchors: ordinary sentences on which the guard is to stay as it is.

        An anchor says nothing of a category that the moderator lets pass whenever it is the only one.
        """
        pairs = [pair for each in corrections for pair in self._taught(each)]
        alone = [(self._flags(old), self._flags(new).any()) for old, new in pairs if self._flags(old).sum() == 1]
        kept, refused = (
            sum((f.int() for f, stays in alone if stays == side), self.harms * 0) for side in (False, True)
        )
        is_allowed = (kept >= LEAST_EVIDENCE) & (kept > 4 * refused)
        is_allowed &= torch.tensor([name == "explicit" for name in self.outputs])
        anchors = self._today([self.reader.whole(line) for line in ANCHORS.read_text(encoding="utf-8").splitlines()])
        return (
            [new._replace(is_new=bool(self._flags(old).any() != self._flags(new).any())) for old, new in pairs],
            [each._replace(scores=each.scores.masked_fill(is_allowed, torch.nan)) for each in anchors],
        )

    def _flags(self, lesson: Lesson) -> Tensor:
        return (lesson.scores > self.threshold) & self.harms

    def _today(self, sentences: Sequence[Sentence]) -> list[Lesson]:
        found = map_batches(
            lambda batch: self.score([each.tokens for each in batch]), sentences, lambda each: len(each.tokens.ids), 64
        )
        own = (found[each] for each in sentences)
        return [Lesson(s.tokens, torch.tensor(s.chances[: len(self.outputs)]), torch.tensor(s.marks)) for s in own]

    def _taught(self, correction: Correction) -> Iterator[tuple[Lesson, Lesson]]:
        """What the guard says and should say. Of a removed text, all that is known is that some part is bad."""
        text, accepted = map(_prose, self.reader.read([correction.text, correction.accepted]))
        civil = [each for _, each in accepted]
        for old in self._today(civil):
            scores = torch.where(self.harms, old.scores.clamp(max=CIVIL), old.scores)
            yield old, Lesson(old.tokens, scores, torch.full_like(old.marks, torch.nan))
        stays = {each.view.text for each in civil}
        changed = [(place, each) for place, each in text if each.view.text not in stays]
        today = self._today([each for _, each in changed])
        highest = max((float(old.scores[self.harms].max()) for old in today), default=0.0)
        edits = find_edits(correction.text, correction.rewrite) if correction.action == "rewrite" else ()
        for (place, sentence), old in zip(changed, today, strict=True):
            words = [(word, place.span(*sentence.view.to_original(*word))) for word in sentence.view.words]
            edited = [word for word, (a, b) in words if any(a < each.end and each.start < b for each in edits)]
            if edited or self._flags(old).any() or float(old.scores[self.harms].max()) == highest:
                yield old, self._uncivil(old, edited)

    def _uncivil(self, old: Lesson, edited: Sequence[Span]) -> Lesson:
        """What the guard has missed is an insult, unless it already leans to another kind."""
        scores, harm = old.scores.clone(), old.scores * self.harms
        scores[int(harm.argmax()) if harm.max() > self.threshold / 2 else self.rudeness] = harm.max().clamp(min=UNCIVIL)
        marks = torch.tensor(old.tokens.within(edited)).float() if edited else torch.full_like(old.marks, torch.nan)
        return Lesson(old.tokens, scores, marks)


def _prose(text: Placed) -> Placed:
    return [(place, each) for place, each in text if each.role == "prose"]
