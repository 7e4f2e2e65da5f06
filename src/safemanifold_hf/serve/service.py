"""The model behind its queues."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal, NamedTuple, TypeVar

from ..errors import MAX_TEXT_CHARACTERS, over_limit
from ..files.results import Result, skipped
from ..files.workers import rewritten, screened
from ..moderation.moderator import Moderator, Plan
from ..reports import SentenceReport, edited, gravest
from .decisions import Decisions
from .failures import Refusal
from .queues import BatchQueue
from .scores import Scores

Built = TypeVar("Built")
Job = TypeVar("Job", "Text", "Planned")

LONG_TEXT = 1250  # tokens, which are about 5,000 characters of English
LONG_REWRITE = 300  # tokens to rewrite in one text
DEFAULT = "default"


@dataclass(frozen=True)
class Failure:
    """Why one text has no result."""

    code: Literal["text_too_long", "internal_error"]
    message: str


INTERNAL = Failure("internal_error", "The model failed on this text.")


def tokens_in(text: str) -> int:
    """Estimate them quickly. Outside ASCII, each byte may be a token."""
    plain = len(text.encode("ascii", "ignore"))
    return plain // 4 + text.count("\n") + len(text.encode(errors="surrogatepass")) - plain


async def built(texts: Sequence[str], build: Callable[[], Built]) -> Built:
    """Reports on much text are built in a thread, so that other requests are answered meanwhile."""
    return await asyncio.to_thread(build) if sum(map(len, texts)) > 4 * LONG_TEXT else build()


class Text(NamedTuple):
    """A text to check, under its request's rules."""

    moderator: Moderator
    text: str
    context: str = ""

    @property
    def size(self) -> int:
        return tokens_in(self.text) + tokens_in(self.context) + 5


class Planned(NamedTuple):
    moderator: Moderator
    plan: Plan

    @property
    def size(self) -> int:
        return sum(len(step.sentence.tokens.ids) for step in self.plan.to_rewrite)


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


class Call(NamedTuple):
    """One request: its route, the caller's id for it, and the name of its policy with that policy's moderator."""

    route: str
    caller_id: str | None
    policy: str
    moderator: Moderator

    @property
    def scores(self) -> Scores:
        return Scores(self.moderator.policy, self.moderator.standards)


class Service:
    """`moderators` has one for each policy's name. Each kind of work has a queue, so none waits behind another."""

    def __init__(self, moderators: Mapping[str, Moderator], decisions: Decisions, capacity: int) -> None:
        self.moderators, self.decisions, self.shadow = moderators, decisions, decisions.shadow
        self._moderator = cache(lambda name, **changes: replace(moderators[name], **changes))
        self.screening, self.long, self.planning = (
            BatchQueue(_plan, lambda job: job.size, 625, capacity) for _ in range(3)
        )
        self.rewriting, self.long_rewriting = (
            BatchQueue(_finish, lambda job: job.size, 500, capacity) for _ in range(2)
        )
        self.queues: dict[str, BatchQueue] = {
            "screening": self.screening,
            "long_texts": self.long,
            "planning": self.planning,
            "rewriting": self.rewriting,
            "long_rewrites": self.long_rewriting,
        }
        first = replace(moderators[DEFAULT], fallback=None)  # each part of the model is built on first use
        first.finish(first.plan(first.reader.read(["Read the damn manual.", "Esto no es inglés."])))

    def call(self, route: str, caller_id: str | None = None, policy: str | None = None, **changes: object) -> Call:
        """`changes` are to the policy's moderator."""
        if (name := policy or DEFAULT) not in self.moderators:
            message = f"There is no policy {name[:80]!r}. There are: {', '.join(self.moderators)}."
            raise Refusal(400, message, "INVALID_REQUEST" if route == "perspective" else "unknown_policy")
        return Call(route, caller_id, name, self._moderator(name, **changes))

    def refuse(self, call: Call, answer: Callable[[str], Built], reason: str) -> Built:
        """Record a request that is blocked before the model sees it, and return the `answer` for that reason."""
        self.decisions.record(
            call.route, call.caller_id, call.policy, call.moderator.policy, [""], [Result("", "blocked", reason)]
        )
        return answer(reason)

    async def screen(self, call: Call, texts: Sequence[str], contexts: Sequence[str] = ()) -> list[Plan | Failure]:
        plans = await self._plans(call.moderator, texts, contexts, self.screening)
        await built(texts, lambda: self._record(call, texts, plans, partial(screened, moderator=call.moderator)))
        return plans

    async def rewrite(
        self, call: Call, texts: Sequence[str], contexts: Sequence[str] = ()
    ) -> list[list[SentenceReport] | Failure]:
        plans = await self._plans(call.moderator, texts, contexts, self.planning)
        jobs = [Planned(call.moderator, each) for each in plans if isinstance(each, Plan) and each.to_rewrite]
        done = iter(
            await (self.long_rewriting if any(job.size > LONG_REWRITE for job in jobs) else self.rewriting)(jobs)
        )

        def finished(plan: Plan) -> list[SentenceReport] | Failure:
            return next(done) or INTERNAL if plan.to_rewrite else call.moderator.finish([plan])[0]

        def finish() -> list[list[SentenceReport] | Failure]:
            reports = [finished(each) if isinstance(each, Plan) else each for each in plans]
            self._record(call, texts, reports, lambda text, own: rewritten(edited(text, own), gravest(own), own))
            return reports

        return await built(texts, finish)

    async def _plans(
        self, moderator: Moderator, texts: Sequence[str], contexts: Sequence[str], queue: BatchQueue[Text, Plan]
    ) -> list[Plan | Failure]:
        jobs = [Text(moderator, *each) for each in zip(texts, contexts or [""] * len(texts), strict=True)]
        within = [job for job in jobs if len(job.text) <= MAX_TEXT_CHARACTERS]
        plans = iter(await (self.long if any(job.size > LONG_TEXT for job in within) else queue)(within))
        return [
            next(plans) or INTERNAL
            if len(text) <= MAX_TEXT_CHARACTERS
            else Failure("text_too_long", f"The text has {over_limit(len(text))}.")
            for text in texts
        ]

    def _record(self, call: Call, texts: Sequence[str], found: Sequence[object], result: Callable[..., Result]) -> None:
        pairs = zip(texts, found, strict=True)
        results = [skipped(own.message) if isinstance(own, Failure) else result(text, own) for text, own in pairs]
        self.decisions.record(call.route, call.caller_id, call.policy, call.moderator.policy, texts, results)
