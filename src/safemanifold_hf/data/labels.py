"""Labelled rows. A source says only what it knows about a text."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ..constants import CATEGORIES, PREJUDICE, VEILED
from ..text.edits import Span

OVERLAP = 0.1


@dataclass(frozen=True)
class Marked:
    """A text, and where its harm is: `None` if that is not known."""

    text: str
    spans: tuple[Span, ...] | None = None


@dataclass(frozen=True)
class Label:
    """At least one category of `any_of` is present. Those in `none_of` are absent, each with that confidence.

    Where several are known, `each_of` names those of `any_of` that are all present. One of any others is present too.
    `action` is what a moderator should do with the text, where that is known.
    """

    any_of: Collection[str] = ()
    none_of: Mapping[str, float] = field(default_factory=dict)
    each_of: Collection[str] = ()
    action: str | None = None


def absent(categories: Collection[str], confidence: float = 1.0) -> dict[str, float]:
    return dict.fromkeys(categories, confidence)


def label_of(kinds: Collection[str], action: str | None = None) -> Label:
    """From all the kinds that a text has: categories, or `prejudice` for any of those three.

    Put-downs shade into each other, so one of them is only weak evidence against the rest.
    """
    each_of = [name for name in CATEGORIES if name in kinds]
    any_of = [*each_of, *(PREJUDICE if "prejudice" in kinds else ())]
    none_of = absent(CATEGORIES)
    if not set(kinds) <= {"explicit", "self_harm"}:
        none_of |= absent(["insult", *VEILED], OVERLAP) | absent(["sexual"], 0.5)
    if set(kinds) - {"explicit"} == {"insult"}:
        none_of |= absent(PREJUDICE, 0.5)
    none_of = {name: weight for name, weight in none_of.items() if name not in any_of}
    return Label(any_of, none_of, each_of, action or ("keep" if set(kinds) <= {"self_harm"} else None))


HARMLESS = label_of(())
RUDE = Label(["explicit", "insult"], absent(["self_harm"], 0.5))


@dataclass(frozen=True)
class Pair:
    """A source, with its harm, and a rewrite of it. A safe sentence is its own rewrite."""

    source: Marked
    target: str
    label: Label = RUDE

    @property
    def texts(self) -> tuple[str, str]:
        return self.source.text, self.target


@dataclass(frozen=True)
class GuardRow:
    """`forms` are one sentence, with one group or name after another, so they should all get the same scores."""

    forms: tuple[Marked, ...]
    label: Label
    source: str
