"""Batches whose memory does not grow with the length of their sentences."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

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


def map_batches(
    work: Callable[[list[Item]], Iterable[Result]],
    items: Iterable[Item],
    length: Callable[[Item], int],
    size: int,
    progress: Callable[[list[list[Item]]], Iterable[list[Item]]] = iter,
) -> dict[Item, Result]:
    """Return the result for each distinct item, from running `work` on their `batches`."""
    own = progress(list(batches(dict.fromkeys(items), length, size)))
    return {item: result for batch in own for item, result in zip(batch, work(batch), strict=True)}


def chunks(items: Iterable[Item], length: Callable[[Item], int], count: int, budget: int) -> Iterator[list[Item]]:
    """In order: `count` items at a time, or fewer once their lengths are over the `budget`."""
    chunk: list[Item] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += length(item)
        if len(chunk) >= count or total > budget:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk
