"""LiteLLM's generic guardrail."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from ..reports import explain
from ..results import Results
from .failures import Json
from .own_routes import MAX_TEXTS
from .service import Failure, Service


class Settings(BaseModel):
    allow_unchecked: bool = Field(False, description="Let images and other languages pass")


class GuardrailRequest(BaseModel):
    texts: list[str] | None = Field(None, max_length=MAX_TEXTS)
    images: list[Any] | None = None
    additional_provider_specific_params: Settings | None = None


def _blocked(reason: str) -> Json:
    return Json({"action": "BLOCKED", "blocked_reason": f"SafeManifold: {reason}"})


def routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["LiteLLM"])

    @router.post("/beta/litellm_basic_guardrail_api")
    async def guardrail(body: GuardrailRequest) -> Json:
        """Passes, rewrites or blocks. What cannot be checked is blocked."""
        texts, settings = body.texts or [], body.additional_provider_specific_params
        refused = ("blocked",) if settings and settings.allow_unchecked else ("blocked", "unsupported")
        if body.images and "unsupported" in refused:
            return _blocked("images are not checked")
        results = []
        for reports in await service.rewrite(texts, unattended=True):
            if isinstance(reports, Failure):
                return _blocked(reports.message)
            if causes := [each for each in reports if each.status in refused]:
                return _blocked(explain(causes))
            results.append(reports)
        new = Results.of(texts, results).texts
        return Json({"action": "NONE"} if new == texts else {"action": "GUARDRAIL_INTERVENED", "texts": new})

    return router
