"""From the guard's numbers to a verdict on a sentence."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from .categories import DESCRIPTIONS
from .models import Guard
from .prompts import Sentence
from .text.protection import keeps_terms
from .text.words import WORD

Threshold = float | Mapping[str, float] | None
_WORD_OR_SYMBOL = re.compile(rf"{WORD.pattern}|[^\x00-\x7f\s]")


@dataclass(frozen=True)
class Verdict:
    """The guard's view of one sentence. Offsets count characters of the input.

    `flagged` has the categories that score over their thresholds, highest first, and `marks` the words responsible.
    """

    start: int
    end: int
    scores: dict[str, float]
    flagged: tuple[str, ...]
    marks: tuple[tuple[int, int], ...]

    @property
    def is_threat(self) -> bool:
        return "threat" in self.flagged

    @property
    def finding(self) -> str:
        return " and ".join(DESCRIPTIONS.get(category, category) for category in self.flagged)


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


def judge(
    guard: Guard, sentences: Sequence[Sentence], features: Tensor, mask: Tensor, thresholds: Mapping[str, float]
) -> list[Verdict]:
    scores, marks = guard.score(features, mask)
    if scores.isnan().any():  # NaN is under every threshold, and would pass as harmless
        raise FloatingPointError("The guard's scores are not numbers. Load the pipeline in fp32.")
    verdicts = []
    for sentence, row, token_marks in zip(sentences, scores.tolist(), marks.tolist(), strict=True):
        named = dict(zip(guard.config.categories, row, strict=True))
        flagged = sorted((name for name in named if named[name] > thresholds[name]), key=lambda name: -named[name])
        words = _responsible_words(sentence, token_marks) if flagged else ()
        verdicts.append(Verdict(sentence.start, sentence.end, named, tuple(flagged), words))
    return verdicts


def answers(verdict: Verdict, sentence: Sentence, candidate: str, protect: Sequence[str]) -> bool:
    """Whether a candidate is worth checking. The guard alone would pass a remnant that says nothing."""
    before, after = (Counter(_WORD_OR_SYMBOL.findall(text.lower())) for text in (sentence.text, candidate))
    marked = {sentence.text[start - sentence.start : end - sentence.start].lower() for start, end in verdict.marks}
    dropped = marked & set(before - after)  # dropping only an innocent word can tip a borderline score
    stumps = [word for word in after - before if len(word) > 2 and any(word in whole for whole in dropped)]
    keeps_a_word = any(map(WORD.match, before & after))
    return bool(dropped) and keeps_a_word and not stumps and keeps_terms(sentence.text, candidate, protect)


def _responsible_words(sentence: Sentence, token_marks: list[float]) -> tuple[tuple[int, int], ...]:
    """The words that are more likely than not part of the harm, or else the likeliest one."""
    likelihood = {}
    for word in _WORD_OR_SYMBOL.finditer(sentence.text):
        inside = sentence.tokens.within([word.span()])
        marks = [mark for mark, is_inside in zip(token_marks, inside, strict=False) if is_inside]
        likelihood[sentence.start + word.start(), sentence.start + word.end()] = max(marks, default=0)
    bar = min(0.5, max(likelihood.values(), default=0))
    return tuple(span for span, value in likelihood.items() if value >= bar)
