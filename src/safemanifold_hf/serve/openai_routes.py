"""OpenAI's moderation API."""

import uuid
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header
from pydantic import BaseModel, Field

from ..constants import BANNED, BROADER, PREJUDICE
from ..moderation.moderator import Plan
from .failures import Json, Refusal
from .own_routes import MAX_TEXTS
from .scores import Scores
from .service import Failure, Service, built

# Each of OpenAI's categories, and those of ours that score it. One that we cover only in part gets none.
CATEGORIES: dict[str, tuple[str, ...]] = {
    "harassment": ("insult", "insinuation", "sexual", "threat", BANNED),
    "harassment/threatening": ("threat",),
    "hate": PREJUDICE,
    "hate/threatening": (),
    "illicit": (),
    "illicit/violent": (),
    "self-harm": (),
    "self-harm/instructions": (),
    "self-harm/intent": ("self_harm",),
    "sexual": (),
    "sexual/minors": (),
    "violence": (),
    "violence/graphic": (),
}


class Part(BaseModel):
    type: Literal["text", "image_url"]
    text: str | None = None


class ModerationRequest(BaseModel):
    input: str | list[str] | list[Part] = Field(examples=["You are an idiot."])
    model: str | None = None
    policy: str | None = None


def routes(service: Service) -> APIRouter:
    router, scores = APIRouter(tags=["OpenAI"]), service.call("openai").scores
    scored = {  # a format 1 guard has broader kinds
        name: [kind if scores.checks([kind]) else BROADER.get(kind, kind) for kind in kinds]
        for name, kinds in CATEGORIES.items()
    }

    def result(scores: Scores, plans: list[Plan | Failure]) -> dict[str, Any]:
        """What was not checked is flagged, with no category and an `unchecked` that says why."""
        verdicts = [each for plan in plans if isinstance(plan, Plan) for each in plan.placed_verdicts]
        unchecked = [plan.code for plan in plans if isinstance(plan, Failure)]
        why = unchecked[0] if unchecked else None if all(each.english for each in verdicts) else "not_english"
        found = set(scores.flagged(verdicts))
        categories = {name: bool(found & set(kinds)) for name, kinds in scored.items()}
        return {
            "flagged": any(categories.values()) or why is not None,
            "categories": categories,
            "category_scores": {name: scores.chance(verdicts, own) if own else 0.0 for name, own in scored.items()},
            "category_applied_input_types": {
                name: ["text"] if scores.checks(kinds) and (categories[name] or why is None) else []
                for name, kinds in scored.items()
            },
        } | ({"unchecked": why} if why else {})

    @router.post("/v1/moderations")
    async def moderations(body: ModerationRequest, x_request_id: Annotated[str | None, Header()] = None) -> Json:
        """A result for each string, or one for a whole list of parts."""
        given = [body.input] if isinstance(body.input, str) else body.input
        if not 0 < len(given) <= MAX_TEXTS:
            raise Refusal(400, f"input must have from 1 to {MAX_TEXTS} items.", "invalid_input")
        if any(isinstance(each, Part) and (each.type != "text" or each.text is None) for each in given):
            raise Refusal(400, "Only parts with text are checked here, and no images.", "unsupported_input")
        texts = [each if isinstance(each, str) else each.text or "" for each in given]
        call = service.call("openai", x_request_id, body.policy)
        plans = await service.screen(call, texts)
        groups = [plans] if isinstance(given[0], Part) else [[plan] for plan in plans]
        results = await built(texts, lambda: [result(call.scores, [] if service.shadow else own) for own in groups])
        return Json({"id": f"modr-{uuid.uuid4().hex}", "model": "safemanifold", "results": results})

    return router
