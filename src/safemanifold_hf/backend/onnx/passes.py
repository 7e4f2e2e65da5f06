"""The decoder's cache, for rows that have each got to a different place."""

from collections.abc import Sequence

import numpy as np

from ..decoding import Stretch
from ..writing import Planned
from .sessions import Run

HIDDEN = np.float32(-1e9)  # added to the attention for what may not be seen


def length_mask(lengths: Sequence[int]) -> np.ndarray:
    return np.arange(max(lengths)) < np.array(lengths)[:, None]


def pad(rows: Sequence[np.ndarray], value: int = 0) -> np.ndarray:
    padded = np.full((len(rows), max(map(len, rows)), *rows[0].shape[1:]), value, rows[0].dtype)
    for own, row in zip(padded, rows, strict=True):
        own[: len(row)] = row
    return padded


class DecoderPasses:
    """The passes over one batch of plans, which have their `memory`. `step` is the decoder's graph.

    `memory` and `cache` hold each layer's keys and values as (2 × layers, B, heads, tokens, width).
    """

    def __init__(self, step: Run, embeddings: np.ndarray, plans: Sequence[Planned]) -> None:
        self.step, self.embeddings, self.plans = step, embeddings, plans
        self.mask, self.memory = (
            length_mask([len(each.draft) for each in plans]),
            _batched([each.memory for each in plans]),
        )
        self.cache = _batched([each.memory[:, :, :0] if each.cache is None else each.cache for each in plans], 1)
        self.rows = list(range(len(plans)))  # those that the arrays still hold

    def __call__(self, stretches: Sequence[Stretch]) -> np.ndarray | None:
        """Return the states (N, F) of the stretches' new tokens, one after the other."""
        self._keep_only([each.row for each in stretches])
        if not stretches:
            return None
        tokens = [
            (row, place - each.start, place, each.ids[place])
            for each, row in zip(stretches, map(self.rows.index, (each.row for each in stretches)), strict=True)
            for place in range(each.start, len(each.ids))
        ]
        rows, slots, places, ids = np.array(tokens, np.int64).T
        width = max(slots.max() + 1, 2)  # a product with one row adds in another order
        grid, starts = np.zeros((len(self.rows), width), np.int64), np.zeros(len(self.rows), np.int64)
        grid[rows, slots], starts[rows] = np.arange(len(rows)), places - slots
        unwritten = np.arange(self.cache.shape[3]) >= starts[:, None, None, None]
        later = np.broadcast_to(~np.tri(width, dtype=bool), (len(grid), 1, width, width))
        states, *new = self.step(
            words=self.embeddings[ids],
            places=places,
            grid=grid,
            slots=rows * width + slots,
            causal=HIDDEN * np.concatenate([np.repeat(unwritten, width, 2), later], -1),
            real=HIDDEN * ~self.mask[:, None, None],
            **{f"cache_{number}": own for number, own in enumerate(self.cache)},
            **{f"memory_{number}": own for number, own in enumerate(self.memory)},
        )
        if (missing := places.max() + 1 - self.cache.shape[3]) > 0:
            self.cache = np.pad(self.cache, [(0, 0)] * 3 + [(0, missing + 3), (0, 0)])
        for own, part in zip(self.cache, new, strict=True):
            own[rows, :, places] = part.reshape(len(part), own.shape[1], -1)
        return states

    def _keep_only(self, rows: list[int]) -> None:
        """Copying the keys is slow, so finished rows stay until they are half of all. A plan keeps its first cache."""
        if 2 * len(rows) > len(self.rows):
            return
        for place, row in enumerate(self.rows):
            if row not in rows and not (plan := self.plans[row]).written and self.plans.index(plan) == row:
                plan.cache = self.cache[:, place].copy()
        kept = [self.rows.index(row) for row in rows]
        self.cache, self.memory = (each.take(kept, 1) for each in (self.cache, self.memory))
        self.mask, self.rows = self.mask[kept], rows


def _batched(rows: Sequence[np.ndarray], least: int = 0) -> np.ndarray:
    layers, heads, _, width = rows[0].shape
    batch = np.zeros((layers, len(rows), heads, max(least, *(each.shape[2] for each in rows)), width), np.float32)
    for place, row in enumerate(rows):
        batch[:, place, :, : row.shape[2]] = row
    return batch
