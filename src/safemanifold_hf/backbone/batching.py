"""Batches whose memory does not grow with the length of their sentences."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

Item = TypeVar("Item")

TOKENS_PER_ROW = 16


def batches(items: Iterable[Item], length: Callable[[Item], int], size: int) -> Iterator[list[Item]]:
    """Up to `size` items of similar lengths, and fewer where they are longer than `TOKENS_PER_ROW`."""
    batch: list[Item] = []
    for item in sorted(items, key=length):
        if batch and (len(batch) + 1) * max(length(item), TOKENS_PER_ROW) > size * TOKENS_PER_ROW:
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch


def pad(rows: Sequence[Tensor], value: float = 0) -> Tensor:
    return pad_sequence(list(rows), batch_first=True, padding_value=value)


def length_mask(rows: Sequence[Tensor]) -> Tensor:
    """True where `pad(rows)` holds real tokens."""
    lengths = torch.tensor([len(row) for row in rows])
    return (torch.arange(int(lengths.max())) < lengths[:, None]).to(rows[0].device)
