"""A bounded queue whose requests share batches."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from .failures import BusyError, log_failure

Item = TypeVar("Item")
Result = TypeVar("Result")


class BatchQueue(Generic[Item, Result]):
    """Runs `work` in a thread of its own, on batches whose `size` is about `budget`.

    Requests take turns to put an item in a batch, so a large one does not hold up the others.
    """

    def __init__(
        self, work: Callable[[list[Item]], Sequence[Result]], size: Callable[[Item], int], budget: int, capacity: int
    ) -> None:
        self.work, self.size, self.budget, self.capacity = work, size, budget, capacity
        self.depth = self.batches = self.items = 0
        self._waiting: deque[deque[tuple[Item, asyncio.Future[Result | None]]]] = deque()
        self._thread, self._seconds = ThreadPoolExecutor(1), 0.0
        self._draining: asyncio.Task[None] | None = None

    async def __call__(self, items: Sequence[Item]) -> list[Result | None]:
        """Each item's result, or `None` where it failed. If this is cancelled, the items leave the queue."""
        if not items:
            return []
        if self.depth >= self.capacity:
            raise BusyError(min(max(math.ceil(self._seconds), 1), 60))
        futures: list[asyncio.Future[Result | None]] = [asyncio.Future() for _ in items]
        self._waiting.append(own := deque(zip(items, futures, strict=True)))
        self.depth += 1
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        try:
            return await asyncio.gather(*futures)
        finally:
            self.depth -= 1
            own.clear()

    async def _drain(self) -> None:
        while batch := self._next_batch():
            start, items = time.monotonic(), [item for item, _ in batch]
            results = await asyncio.get_running_loop().run_in_executor(self._thread, self._each, items)
            self._seconds, self.batches, self.items = (
                time.monotonic() - start,
                self.batches + 1,
                self.items + len(items),
            )
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)

    def _next_batch(self) -> list[tuple[Item, asyncio.Future[Result | None]]]:
        batch, room = [], self.budget
        while self._waiting and room > 0:
            if own := self._waiting.popleft():
                batch.append(own.popleft())
                room -= max(self.size(batch[-1][0]), 1)
                self._waiting.append(own)
        return batch

    def _each(self, items: list[Item]) -> list[Result | None]:
        try:
            return list(self.work(items))
        except Exception as error:
            if len(items) > 1:
                return [result for item in items for result in self._each([item])]
            log_failure(error)
            return [None]
