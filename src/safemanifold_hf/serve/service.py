"""The model behind its queues."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from ..errors import MAX_TEXT_CHARACTERS, over_limit
from ..moderation.moderator import Moderator, Plan
from ..reports import SentenceReport
from .lanes import Lane
from .scores import Scores

Built = TypeVar("Built")

LONG_TEXT = 5000  # characters


@dataclass(frozen=True)
class Failure:
    """Why one text has no result."""

    code: Literal["text_too_long", "internal_error"]
    message: str


INTERNAL = Failure("internal_error", "The model failed on this text.")


async def built(texts: Sequence[str], build: Callable[[], Built]) -> Built:
    """Reports on much text are built in a thread, so that other requests are answered meanwhile."""
    return await asyncio.to_thread(build) if sum(map(len, texts)) > LONG_TEXT else build()


class Service:
    """Screening, long texts, screening for a rewrite, and rewriting each have a queue: none waits behind another."""

    def __init__(self, moderator: Moderator, capacity: int) -> None:
        def plan(texts: list[str]) -> list[Plan]:
            return moderator.plan(moderator.reader.read(texts))

        self.moderator, self.scores = moderator, Scores(moderator.policy, moderator.standards)
        self.screening, self.long, self.planning = (
            Lane(plan, lambda text: len(text) + 20, 2500, capacity) for _ in range(3)
        )
        self.rewriting = Lane(moderator.finish, lambda each: len(each.to_rewrite), 64, capacity)
        self.lanes: dict[str, Lane] = {
            "screening": self.screening,
            "long_texts": self.long,
            "planning": self.planning,
            "rewriting": self.rewriting,
        }
        moderator.finish(plan(["Read the damn manual.", "Esto no es inglés."]))  # each part is built on first use

    async def screen(self, texts: Sequence[str]) -> list[Plan | Failure]:
        return await self._plans(texts, self.screening)

    async def _plans(self, texts: Sequence[str], lane: Lane[str, Plan]) -> list[Plan | Failure]:
        within = [text for text in texts if len(text) <= MAX_TEXT_CHARACTERS]
        plans = iter(await (self.long if max(map(len, within), default=0) > LONG_TEXT else lane)(within))
        return [
            next(plans) or INTERNAL
            if len(text) <= MAX_TEXT_CHARACTERS
            else Failure("text_too_long", f"The text has {over_limit(len(text))}.")
            for text in texts
        ]

    async def rewrite(self, texts: Sequence[str]) -> list[list[SentenceReport] | Failure]:
        plans = await self._plans(texts, self.planning)
        rewritten = iter(await self.rewriting([each for each in plans if isinstance(each, Plan) and each.to_rewrite]))

        def finished(plan: Plan) -> list[SentenceReport] | Failure:
            return next(rewritten) or INTERNAL if plan.to_rewrite else self.moderator.finish([plan])[0]

        return await built(texts, lambda: [finished(each) if isinstance(each, Plan) else each for each in plans])
