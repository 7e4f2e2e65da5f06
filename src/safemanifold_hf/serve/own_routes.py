"""Our own reports over HTTP."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from ..moderation.moderator import Plan
from ..moderation.reader import as_contexts
from ..reports import ReviewReason, SentenceReport, Status, Verdict, explain, is_urgent
from ..results import Results
from .failures import Json, Refusal
from .service import Failure, Service, built

MAX_TEXTS = 1000


class Texts(BaseModel):
    """A text of over 100,000 characters gets an error in place of its result."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"texts": ["Read the damn manual."]}]})

    texts: list[str] = Field(max_length=MAX_TEXTS)
    context: list[str | None] | str | None = Field(None, description="The text that each replies to, or one for all")

    def contexts(self) -> list[str]:
        try:
            return as_contexts(self.context, len(self.texts))
        except ValueError as error:
            raise Refusal(422, f"body.context: {error}") from error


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
    sentences: list[SentenceReport]


class Screened(BaseModel):
    """`toxicity` is the chance that a moderator objects. It is null if no harm was found and a part is not English."""

    flagged: list[str]
    toxicity: float | None
    english: bool
    review_reasons: list[ReviewReason]
    urgent: bool
    sentences: list[Verdict]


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
        400: "The body cannot be read",
        401: "The API key is missing or wrong",
        413: "The body is too large",
        422: "The body has the wrong shape",
        429: "The queue is full; see Retry-After",
    }.items()
}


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
            "sentences": list(map(asdict, reports)),
        }

    def screened(plan: Plan | Failure) -> dict[str, Any]:
        if isinstance(plan, Failure):
            return {"error": asdict(plan)}
        verdicts = plan.placed_verdicts
        return {
            "flagged": service.scores.flagged(verdicts),
            "toxicity": service.scores.toxicity(verdicts),
            "english": all(each.english for each in verdicts),
            "review_reasons": plan.review_reasons,
            "urgent": is_urgent(plan.review_reasons),
            "sentences": list(map(asdict, verdicts)),
        }

    @router.post("/v1/rewrite", response_model=Rewrites)
    async def rewrite(body: Texts) -> Json:
        """Rewrite the harmful sentences of each text."""
        reports = await service.rewrite(body.texts, body.contexts())
        return await built(body.texts, lambda: Json({"results": list(map(rewritten, body.texts, reports))}))

    @router.post("/v1/screen", response_model=Screenings)
    async def screen(body: Texts) -> Json:
        """Find harm, and rewrite nothing."""
        plans = await service.screen(body.texts, body.contexts())
        return await built(body.texts, lambda: Json({"results": list(map(screened, plans))}))

    return router
