"""From the guard's numbers to a verdict on a sentence."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from .backbone import Backbone, Tokens
from .categories import DESCRIPTIONS
from .models import Guard
from .prompts import Sentence
from .text.edits import Span
from .text.language import is_english_at, is_foreign
from .text.words import WORD_OR_MARK

Threshold = float | Mapping[str, float] | None


@dataclass(frozen=True)
class Verdict:
    """The guard's view of one sentence. Offsets count characters of the input.

    `flagged` has the categories that score over their thresholds, highest first, and `marks` the words responsible.
    A sentence that is not `english` has no scores.
    """

    start: int
    end: int
    scores: dict[str, float]
    flagged: tuple[str, ...]
    marks: tuple[Span, ...]
    english: bool = True


@dataclass(frozen=True)
class Finding:
    """What the guard found. If that is harm, `words` has each word of the view, with its chance of being part of it."""

    scores: dict[str, float]
    flagged: tuple[str, ...] = ()
    words: dict[Span, float] = field(default_factory=dict)
    english: bool = True

    @property
    def is_threat(self) -> bool:
        return "threat" in self.flagged

    @property
    def description(self) -> str:
        return " and ".join(DESCRIPTIONS.get(category, category) for category in self.flagged)

    def marks(self, bar: float = 0.5) -> list[Span]:
        """The words whose chance reaches the bar. If none is sure, the bar falls with the highest chance."""
        bar *= min(1.0, 1.5 * max(self.words.values(), default=0))
        return [span for span, chance in self.words.items() if chance >= bar]

    def verdict(self, sentence: Sentence, offset: int) -> Verdict:
        spans = dict.fromkeys(sentence.view.to_original(*span) for span in self.marks())
        marks = tuple((offset + start, offset + end) for start, end in spans)
        end = offset + len(sentence.view.original)
        return Verdict(offset, end, dict(self.scores), self.flagged, marks, self.english)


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
    guard: Guard
    backbone: Backbone
    thresholds: Mapping[str, float]

    def __call__(self, sentences: Sequence[Sentence]) -> list[Finding]:
        """Another language is set aside, unless the harm that the guard finds in it is in English."""
        findings = self.judge(sentences)
        for index, (sentence, finding) in enumerate(zip(sentences, findings, strict=True)):
            text, cost = sentence.view.text, self.backbone.cost
            if is_foreign(sentence.view.prose, cost) and not is_english_at(text, finding.marks(), cost):
                findings[index] = Finding({}, english=False)
        return findings

    def judge(self, sentences: Sequence[Sentence]) -> list[Finding]:
        """A protected term never counts as swearing. It still counts towards the other kinds of harm."""
        if not sentences:
            return []
        scores, marks = self._score([sentence.tokens for sentence in sentences])
        if shown := {i: sentence.with_terms for i, sentence in enumerate(sentences) if sentence.with_terms}:
            others = [column for column, name in enumerate(self.guard.config.categories) if name != "explicit"]
            for index, row in zip(shown, self._score(list(shown.values()))[0], strict=True):
                scores[index, others] = row[others]
        findings = []
        for sentence, row, token_marks in zip(sentences, scores.tolist(), marks.tolist(), strict=True):
            named = dict(zip(self.guard.config.categories, row, strict=True))
            flagged = sorted((name for name in named if named[name] > self.thresholds[name]), key=lambda n: -named[n])
            findings.append(Finding(named, tuple(flagged), _word_chances(sentence, token_marks) if flagged else {}))
        return findings

    def _score(self, tokens: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        scores, marks = self.guard.score(*self.backbone.encode(tokens, self.guard.updates))
        if scores.isnan().any():  # NaN is under every threshold, and would pass as harmless
            raise FloatingPointError("The guard's scores are not numbers. Load the pipeline in fp32.")
        return scores, marks


def _word_chances(sentence: Sentence, token_marks: list[float]) -> dict[Span, float]:
    chances, held = {}, sentence.view.held
    for word in WORD_OR_MARK.finditer(sentence.view.text):
        is_punctuation = re.fullmatch(r"[^\w\x80-\U0010ffff]", word.group())
        if not is_punctuation and not any(start <= word.start() < end for start, end in held):
            inside = sentence.tokens.within([word.span()])
            chances[word.span()] = max((mark for mark, own in zip(token_marks, inside, strict=False) if own), default=0)
    return chances
