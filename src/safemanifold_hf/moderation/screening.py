"""From the guard's numbers to a verdict on a sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

from torch import Tensor

from ..backbone import Backbone, Tokens
from ..models import Guard
from ..outputs import Verdict
from ..text.edits import Span
from ..text.language import is_english_at, is_foreign
from ..text.view import View
from .reader import Sentence

Threshold = float | Mapping[str, float] | None


def marked_words(view: View, chances: Sequence[float], bar: float = 0.5) -> list[Span]:
    """The view's words whose chance reaches the bar. If none is sure, the bar falls with the highest chance."""
    bar *= min(1.0, 1.5 * max(chances, default=0))
    return [span for span, chance in zip(view.words, chances, strict=False) if chance >= bar]


def resolve_thresholds(guard: Guard, threshold: Threshold) -> dict[str, float]:
    """One for each category. Those that a mapping leaves out keep the guard's default."""
    thresholds = dict.fromkeys(guard.config.categories, guard.config.threshold)
    if threshold is None:
        return thresholds
    given = threshold if isinstance(threshold, Mapping) else dict.fromkeys(thresholds, threshold)
    for category, value in given.items():
        if category not in thresholds:
            raise ValueError(f"threshold has no category {category!r}. There are: {', '.join(thresholds)}.")
        if not isinstance(value, int | float) or not 0 <= value <= 1:
            raise ValueError(f"threshold must be a number from 0 (strictest) to 1 (allow all), not {value!r}.")
    return thresholds | dict(given)


@dataclass(frozen=True)
class Screen:
    """Gives verdicts whose offsets count from the start of their own sentence."""

    guard: Guard
    backbone: Backbone
    thresholds: Mapping[str, float]

    def __call__(self, sentences: Sequence[Sentence]) -> list[Verdict]:
        """Another language is set aside, unless the harm that the guard finds in it is in English."""
        verdicts = self.judge(sentences)
        for index, (sentence, verdict) in enumerate(zip(sentences, verdicts, strict=True)):
            view, cost = sentence.view, self.backbone.cost
            if is_foreign(view.prose, cost) and not is_english_at(
                view.text, marked_words(view, verdict.word_chances), cost
            ):
                verdicts[index] = Verdict(verdict.start, verdict.end, {}, (), (), english=False)
        return verdicts

    def judge(self, sentences: Sequence[Sentence]) -> list[Verdict]:
        """A protected term never counts as swearing. It still counts towards the other kinds of harm."""
        if not sentences:
            return []
        scores, marks = self._score([sentence.tokens for sentence in sentences])
        if shown := {i: sentence.with_terms for i, sentence in enumerate(sentences) if sentence.with_terms}:
            others = [column for column, name in enumerate(self.guard.config.categories) if name != "explicit"]
            for index, row in zip(shown, self._score(list(shown.values()))[0], strict=True):
                scores[index, others] = row[others]
        verdicts = []
        for sentence, row, token_marks in zip(sentences, scores.tolist(), marks.tolist(), strict=True):
            named = dict(zip(self.guard.config.categories, row, strict=True))
            flagged = sorted((name for name in named if named[name] > self.thresholds[name]), key=lambda n: -named[n])
            verdicts.append(_verdict(sentence, named, tuple(flagged), token_marks))
        return verdicts

    def _score(self, tokens: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        scores, marks = self.guard.score(*self.backbone.encode(tokens, self.guard.updates))
        if scores.isnan().any():  # NaN is under every threshold, and would pass as harmless
            raise FloatingPointError("The guard's scores are not numbers. Load the pipeline in fp32.")
        return scores, marks


def _verdict(
    sentence: Sentence, scores: dict[str, float], flagged: tuple[str, ...], token_marks: list[float]
) -> Verdict:
    view = sentence.view
    chances = tuple(
        max(compress(token_marks, sentence.tokens.within([word])), default=0)
        for word in (view.words if flagged else ())
    )
    marks = tuple(dict.fromkeys(view.to_original(*span) for span in marked_words(view, chances)))
    return Verdict(0, len(view.original), scores, flagged, marks, word_chances=chances)
