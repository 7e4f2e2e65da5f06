"""What learning changed."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..reports import Verdict
from .corrections import Correction


def is_flagged(verdicts: Sequence[Verdict]) -> bool:
    """A writer's own distress is left as it is, so it does not count."""
    return any(set(each.flagged) - {"self_harm"} for each in verdicts)


@dataclass(frozen=True)
class Learned:
    """`before` and `after` say whether each of the `corrections` is flagged."""

    corrections: Sequence[Correction]
    before: Sequence[bool]
    after: Sequence[bool]
    anchors: int
    anchors_changed: int
    new_landmarks: int

    def __str__(self) -> str:
        rows = list(zip((each.action != "keep" for each in self.corrections), self.before, self.after, strict=True))
        lines = [
            f"Agrees with {sum(a == c for a, _, c in rows)} of {len(rows)} corrections, "
            f"where it agreed with {sum(a == b for a, b, _ in rows)}.",
            f"Now passes {sum(b > c for _, b, c in rows)} that it flagged, "
            f"and flags {sum(b < c for _, b, c in rows)} that it passed.",
            f"Changed its verdict on {self.anchors_changed} of {self.anchors} ordinary sentences.",
            f"Added {self.new_landmarks} landmarks of accepted text to the manifold.",
        ]
        still = [each for each, (wanted, _, now) in zip(self.corrections, rows, strict=True) if wanted != now]
        return "\n".join(lines + [f"Still disagrees ({each.action}): {each.text[:100]!r}" for each in still[:10]])
