"""Labelled rows. A source says only what it knows about a text."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ..constants import CATEGORIES
from ..text.edits import Span


@dataclass(frozen=True)
class Marked:
    """A text, and where its harm is: `None` if that is not known."""

    text: str
    spans: tuple[Span, ...] | None = None


@dataclass(frozen=True)
class Label:
    """At least one category of `any_of` is present. Those in `none_of` are absent, each with that confidence."""

    any_of: Collection[str] = ()
    none_of: Mapping[str, float] = field(default_factory=dict)


def absent(categories: Collection[str], confidence: float = 1.0) -> dict[str, float]:
    return dict.fromkeys(categories, confidence)


HARMLESS = Label(none_of=absent(CATEGORIES))
EXPLICIT = Label(["explicit"])


@dataclass(frozen=True)
class Pair:
    """A source, with its harm, and a rewrite of it. A safe sentence is its own rewrite."""

    source: Marked
    target: str
    label: Label = EXPLICIT

    @property
    def texts(self) -> tuple[str, str]:
        return self.source.text, self.target


@dataclass(frozen=True)
class GuardRow:
    """`forms` are one sentence, with one group or name after another, so they should all get the same scores."""

    forms: tuple[Marked, ...]
    label: Label
    source: str
