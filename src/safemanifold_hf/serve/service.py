"""The model behind its queues."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeVar

from ..errors import MAX_TEXT_CHARACTERS, over_limit
from ..moderation.moderator import Moderator, Plan
from ..reports import SentenceReport
from .lanes import Lane
from .scores import Scores

Built = TypeVar("Built")
Job = TypeVar("Job", "Text", "Planned")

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


class Text(NamedTuple):
    """A text to check, under its request's rules."""

    moderator: Moderator
    text: str
    context: str = ""


class Planned(NamedTuple):
    moderator: Moderator
    plan: Plan


def _by_moderator(work: Callable[[Moderator, list[Job]], Sequence[Built]]) -> Callable[[list[Job]], list[Built]]:
    """Return a function that runs `work` once for each moderator in a batch."""

    def run(jobs: list[Job]) -> list[Built]:
        results: dict[int, Built] = {}
        for moderator in {id(job.moderator): job.moderator for job in jobs}.values():
            own = {place: job for place, job in enumerate(jobs) if job.moderator is moderator}
            results |= zip(own, work(moderator, list(own.values())), strict=True)
        return [results[place] for place in range(len(jobs))]

    return run


@_by_moderator
def _plan(moderator: Moderator, jobs: list[Text]) -> list[Plan]:
    return moderator.plan(moderator.reader.read([job.text for job in jobs]), [job.context for job in jobs])


@_by_moderator
def _finish(moderator: Moderator, jobs: list[Planned]) -> list[list[SentenceReport]]:
    return moderator.finish([job.plan for job in jobs])


class Service:
    """Screening, long texts, screening for a rewrite, and rewriting each have a queue: none waits behind another."""

    def __init__(self, moderator: Moderator, capacity: int) -> None:
        self.moderator, self.scores = moderator, Scores(moderator.policy, moderator.standards)
        self.unattended = replace(moderator, unattended=True)
        self.screening, self.long, self.planning = (
            Lane(_plan, lambda job: len(job.text) + len(job.context) + 20, 2500, capacity) for _ in range(3)
        )
        self.rewriting = Lane(_finish, lambda job: len(job.plan.to_rewrite), 64, capacity)
        self.lanes: dict[str, Lane] = {
            "screening": self.screening,
            "long_texts": self.long,
            "planning": self.planning,
            "rewriting": self.rewriting,
        }
        texts = ["Read the damn manual.", "Esto no es inglés."]
        moderator.finish(moderator.plan(moderator.reader.read(texts)))  # each part is built on first use

    async def screen(self, texts: Sequence[str], contexts: Sequence[str] = ()) -> list[Plan | Failure]:
        return await self._plans(self.moderator, texts, contexts, self.screening)

    async def _plans(
        self, moderator: Moderator, texts: Sequence[str], contexts: Sequence[str], lane: Lane[Text, Plan]
    ) -> list[Plan | Failure]:
        jobs = [Text(moderator, *each) for each in zip(texts, contexts or [""] * len(texts), strict=True)]
        within = [job for job in jobs if len(job.text) <= MAX_TEXT_CHARACTERS]
        is_long = any(len(job.text) + len(job.context) > LONG_TEXT for job in within)
        plans = iter(await (self.long if is_long else lane)(within))
        return [
            next(plans) or INTERNAL
            if len(text) <= MAX_TEXT_CHARACTERS
            else Failure("text_too_long", f"The text has {over_limit(len(text))}.")
            for text in texts
        ]

    async def rewrite(
        self, texts: Sequence[str], contexts: Sequence[str] = (), unattended: bool = False
    ) -> list[list[SentenceReport] | Failure]:
        moderator = self.unattended if unattended else self.moderator
        plans = await self._plans(moderator, texts, contexts, self.planning)
        jobs = [Planned(moderator, each) for each in plans if isinstance(each, Plan) and each.to_rewrite]
        rewritten = iter(await self.rewriting(jobs))

        def finished(plan: Plan) -> list[SentenceReport] | Failure:
            return next(rewritten) or INTERNAL if plan.to_rewrite else moderator.finish([plan])[0]

        return await built(texts, lambda: [finished(each) if isinstance(each, Plan) else each for each in plans])
