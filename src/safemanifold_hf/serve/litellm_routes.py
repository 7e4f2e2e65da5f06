"""LiteLLM's generic guardrail."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from ..reports import edited, explain
from .failures import BusyError, Json
from .middleware import GUARDRAIL_PATH, MAX_BODY_BYTES
from .own_routes import MAX_TEXTS
from .service import Call, Failure, Service

PASS = {"action": "NONE"}


class Settings(BaseModel):
    allow_unchecked: bool = Field(False, description="Let images and other languages pass")
    policy: str | None = Field(None, description="The name of one of the service's policies")


class GuardrailRequest(BaseModel):
    texts: list[str] | None = None
    images: list[Any] | None = None
    litellm_call_id: str | None = None
    additional_provider_specific_params: Settings | None = None


def _blocked(reason: str) -> dict[str, Any]:
    return {"action": "BLOCKED", "blocked_reason": f"SafeManifold: {reason}"}


def routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["LiteLLM"])

    async def decide(call: Call, texts: list[str], has_images: bool, settings: Settings) -> dict[str, Any]:
        refused = ("blocked",) if settings.allow_unchecked else ("blocked", "unsupported")
        if len(texts) > MAX_TEXTS or sum(map(len, texts)) > MAX_BODY_BYTES:
            return service.refuse(call, _blocked, f"a request may have {MAX_TEXTS:,} texts and 1 MB of text")
        if has_images and not settings.allow_unchecked:
            return service.refuse(call, _blocked, "images are not checked")
        new = []
        for text, reports in zip(texts, await service.rewrite(call, texts), strict=True):
            if isinstance(reports, Failure):
                return _blocked(reports.message)
            if causes := [each for each in reports if each.status in refused]:
                return _blocked(explain(causes))
            new.append(edited(text, reports))
        return PASS if new == texts else {"action": "GUARDRAIL_INTERVENED", "texts": new}

    @router.post(GUARDRAIL_PATH)
    async def guardrail(body: GuardrailRequest) -> Json:
        """Passes, rewrites or blocks. What cannot be checked is blocked."""
        settings = body.additional_provider_specific_params or Settings()  # type: ignore[call-arg]
        call = service.call("litellm", body.litellm_call_id, settings.policy, unattended=True)
        try:
            decision = await decide(call, body.texts or [], bool(body.images), settings)
        except BusyError:
            if not service.shadow:  # LiteLLM blocks on an error
                raise
        return Json(PASS if service.shadow else decision)

    return router
