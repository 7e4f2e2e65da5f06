"""Align a rewrite's tokens to its source's slots."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import torch
from torch import Tensor


def align(source: Sequence[str], target: Sequence[str]) -> list[int]:
    """For each target token, its place: `2 * slot` if it fills that slot, or one more if it is inserted after it."""
    places = []
    for _, i1, i2, j1, j2 in SequenceMatcher(None, source, target, autojunk=False).get_opcodes():
        for slot in range(i1, i1 + j2 - j1):
            places.append(2 * slot if slot < i2 else max(2 * i2 - 1, 0))
    return places


def edited_slots(source: Sequence[str], target: Sequence[str], places: Sequence[int]) -> tuple[list[bool], list[bool]]:
    """For each slot, whether it keeps its token, and whether it is edited: not kept, or followed by an insertion."""
    filling = dict(zip(places, target, strict=True))
    kept = [filling.get(2 * slot) == token for slot, token in enumerate(source)]
    return kept, [not same or 2 * slot + 1 in filling for slot, same in enumerate(kept)]


def gather_slots(features: Tensor, places: Tensor, slots: int) -> Tensor:
    """The mean of the target's `features` (T, F) in each place, as (slots, 2, F). An empty place is zero."""
    sums = features.new_zeros(2 * slots, features.shape[-1]).index_add_(0, places, features)
    counts = torch.bincount(places, minlength=2 * slots).clamp(min=1)
    return (sums / counts[:, None]).view(slots, 2, -1)
