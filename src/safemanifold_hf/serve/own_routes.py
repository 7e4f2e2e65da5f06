"""Our own reports over HTTP."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from ..moderation.moderator import MAX_ALTERNATIVES, Plan
from ..moderation.reader import as_contexts
from ..reports import ReviewReason, SentenceReport, Status, Verdict, explain, is_urgent
from ..results import Results
from .failures import Json, Refusal
from .service import Call, Failure, Service, built

MAX_TEXTS = 1000


class Texts(BaseModel):
    """A text of over 100,000 characters gets an error in place of its result."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"texts": ["Read the damn manual."]}]})

    texts: list[str] = Field(max_length=MAX_TEXTS)
    context: list[str | None] | str | None = Field(None, description="The text that each replies to, or one for all")
    policy: str | None = Field(None, description="The name of one of the service's policies")
    id: str | None = Field(None, description="Yours, for the log")

    def contexts(self) -> list[str]:
        try:
            return as_contexts(self.context, len(self.texts))
        except ValueError as error:
            raise Refusal(422, f"body.context: {error}") from error


class TextsToRewrite(Texts):
    alternatives: int = Field(0, ge=0, le=MAX_ALTERNATIVES, strict=True, description="Other rewrites to offer")


class Failed(BaseModel):
    error: Failure


class Rewritten(BaseModel):
    """`confidence` is the chance that a moderator accepts `text`. Offsets count Unicode code points of the input."""

    text: str
    status: Status
    reason: str
    confidence: float | None
    needs_review: bool
    review_reasons: list[ReviewReason]
    urgent: bool
    alternatives: list[str]
    advice: str | None
    sentences: list[SentenceReport]
    omitted_sentences: int = 0
    shadow: "Rewritten | None" = Field(None, description="With --shadow, what the result would have been")


class Screened(BaseModel):
    """`toxicity` is the chance that a moderator objects. It is null if no harm was found and a part is not English."""

    flagged: list[str]
    toxicity: float | None
    english: bool
    review_reasons: list[ReviewReason]
    urgent: bool
    sentences: list[Verdict]
    omitted_sentences: int = 0


class Rewrites(BaseModel):
    results: list[Rewritten | Failed]


class Screenings(BaseModel):
    results: list[Screened | Failed]


class Problem(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class Refused(BaseModel):
    error: Problem


REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Refused, "description": description}
    for status, description in {
        400: "The body cannot be read, or names no policy that exists",
        401: "The API key is missing or wrong",
        413: "The body is too large",
        422: "The body has the wrong shape",
        429: "The queue is full; see Retry-After",
    }.items()
}


def _listed(text: str, sentences: Sequence[SentenceReport] | Sequence[Verdict]) -> dict[str, Any]:
    """A text of very many short sentences lists only some, the flagged ones first, or its answer would be huge."""
    room = 20 + len(text) // 40
    kept = sorted(sorted(range(len(sentences)), key=lambda number: not sentences[number].flagged)[:room])
    omitted = {"omitted_sentences": len(sentences) - room} if len(sentences) > room else {}
    return {"sentences": [asdict(sentences[number]) for number in kept], **omitted}


def routes(service: Service) -> APIRouter:
    router = APIRouter(responses=REFUSALS)

    def rewritten(text: str, reports: list[SentenceReport] | Failure) -> dict[str, Any]:
        if isinstance(reports, Failure):
            return {"error": asdict(reports)}
        output = Results.of([text], [reports])
        return {
            "text": output.texts[0],
            "status": output.statuses[0],
            "reason": explain(reports),
            "confidence": output.confidences[0],
            "needs_review": output.needs_review[0],
            "review_reasons": output.review_reasons[0],
            "urgent": output.urgent[0],
            "alternatives": output.alternatives[0],
            "advice": output.advice[0],
            **_listed(text, reports),
        }

    def passed(text: str, reports: list[SentenceReport] | Failure) -> dict[str, Any]:
        shadow = None if isinstance(reports, Failure) else rewritten(text, reports)
        return rewritten(text, []) | {"reason": "shadow mode passes every text", "shadow": shadow}

    def screened(call: Call, text: str, plan: Plan | Failure) -> dict[str, Any]:
        if isinstance(plan, Failure):
            return {"error": asdict(plan)}
        verdicts = plan.placed_verdicts
        return {
            "flagged": call.scores.flagged(verdicts),
            "toxicity": call.scores.toxicity(verdicts),
            "english": all(each.english for each in verdicts),
            "review_reasons": plan.review_reasons,
            "urgent": is_urgent(plan.review_reasons),
            **_listed(text, verdicts),
        }

    @router.post("/v1/rewrite", response_model=Rewrites)
    async def rewrite(body: TextsToRewrite) -> Json:
        """Rewrite the harmful sentences of each text."""
        call = service.call("rewrite", body.id, body.policy, alternatives=body.alternatives)
        result = passed if service.shadow else rewritten
        reports = await service.rewrite(call, body.texts, body.contexts())
        return await built(body.texts, lambda: Json({"results": list(map(result, body.texts, reports))}))

    @router.post("/v1/screen", response_model=Screenings)
    async def screen(body: Texts) -> Json:
        """Find harm, and rewrite nothing."""
        call = service.call("screen", body.id, body.policy)
        plans = await service.screen(call, body.texts, body.contexts())
        return await built(body.texts, lambda: Json({"results": list(map(partial(screened, call), body.texts, plans))}))

    return router
