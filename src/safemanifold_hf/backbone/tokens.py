"""A sentence as token ids."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..text.edits import Span


@dataclass(frozen=True)
class Tokens:
    """A sentence, its token ids, and each token's offsets in it. A special token spans nothing."""

    text: str
    ids: list[int]
    offsets: list[Span]

    def within(self, spans: Sequence[Span]) -> list[bool]:
        """For each token, whether it overlaps one of the character spans."""
        return [any(max(start, a) < min(end, b) for a, b in spans) for start, end in self.offsets]
