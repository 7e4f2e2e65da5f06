"""Perspective's `comments:analyze`, and the discovery document that Google's clients build themselves from."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import AliasChoices, AliasGenerator, BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from ..constants import PREJUDICE
from ..reports import Verdict, is_urgent
from .failures import Json, Refusal
from .scores import TOXIC
from .service import Failure, Service

MAX_BYTES = 20_480
ATTRIBUTES = {
    "TOXICITY": TOXIC,
    "SEVERE_TOXICITY": ("threat", *PREJUDICE, "sexual"),
    "INSULT": ("insult",),
    "PROFANITY": ("explicit",),
    "THREAT": ("threat",),
    "IDENTITY_ATTACK": PREJUDICE,
}


class Message(BaseModel):
    """As in any protobuf API, a field may be in camel or snake case, and null means that it is not set."""

    model_config = ConfigDict(
        alias_generator=AliasGenerator(validation_alias=lambda name: AliasChoices(to_camel(name), name))
    )


class Comment(Message):
    text: str | None = None
    type: Literal["PLAIN_TEXT", "TEXT_TYPE_UNSPECIFIED"] | None = None


class Attribute(Message):
    score_type: Literal["PROBABILITY", "SCORE_TYPE_UNSPECIFIED"] | None = None
    score_threshold: float | None = None


class Entry(Message):
    text: str | None = None


class ArticleAndParent(Message):
    parent_comment: Entry | None = None


class Context(Message):
    entries: list[Entry] | None = None
    article_and_parent_comment: ArticleAndParent | None = None

    @property
    def text(self) -> str:
        """What the comment replies to. An article is nobody's cry for help."""
        parent = self.article_and_parent_comment and self.article_and_parent_comment.parent_comment
        return "\n\n".join(each.text for each in (*(self.entries or ()), parent) if each and each.text)[-MAX_BYTES:]


class AnalyzeRequest(Message):
    context: Context | None = None
    comment: Comment | None = None
    requested_attributes: dict[str, Attribute | None] | None = None
    languages: list[str] | str | None = None
    span_annotations: bool | None = None
    drop_unsupported_attributes: bool | None = None
    client_token: str | None = None
    community_id: str | None = None


def _utf16_offsets(text: str) -> list[int]:
    return list(accumulate((1 + (ord(character) > 0xFFFF) for character in text), initial=0))


def _not_english(attribute: str, **languages: Sequence[str]) -> Refusal:
    message, kind = (
        f"Attribute {attribute} does not support request languages: only English is checked.",
        "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
    )
    return Refusal(400, message, kind, languageNotSupportedByAttributeError={"attribute": attribute, **languages})


def routes(service: Service, has_channels: bool) -> APIRouter:
    router = APIRouter(tags=["Perspective"])
    supported = [name for name, kinds in ATTRIBUTES.items() if service.call("perspective").scores.checks(kinds)]

    def checked(body: AnalyzeRequest) -> tuple[str, dict[str, float]]:
        """The text, and the threshold of each attribute to be scored."""
        text, requested = (body.comment and body.comment.text) or "", body.requested_attributes or {}
        if not text.strip():
            raise Refusal(400, "Comment must be non-empty.", "COMMENT_EMPTY")
        if len(text.encode(errors="surrogatepass")) > MAX_BYTES:
            raise Refusal(400, f"Comment text was too many bytes. The limit is {MAX_BYTES}.", "COMMENT_TOO_LONG")
        if not requested:
            raise Refusal(400, "Missing requested_attributes.", "NO_REQUESTED_ATTRIBUTES")
        if (unknown := requested.keys() - set(supported)) and not body.drop_unsupported_attributes:
            raise Refusal(400, f"{min(unknown)[:80]} is not scored here. There are: {', '.join(supported)}.")
        return text, {
            name: (own and own.score_threshold) or 0.0 for name, own in requested.items() if name in supported
        }

    @router.post("/v1alpha1/comments:analyze")
    async def analyze(body: AnalyzeRequest) -> Json:
        """Scores for a comment. Offsets count UTF-16 units."""
        text, wanted = checked(body)
        languages = [body.languages] if isinstance(body.languages, str) else body.languages or ["en"]
        policy = body.community_id if has_channels or body.community_id in service.moderators else None
        call = service.call("perspective", body.client_token, policy, detects_language=not body.languages)
        scores = call.scores

        def scored(verdicts: Sequence[Verdict], name: str) -> dict[str, Any]:
            return {"value": scores.chance(verdicts, ATTRIBUTES[name]), "type": "PROBABILITY"}

        (plan,) = await service.screen(call, [text], [body.context.text if body.context else ""])
        if isinstance(plan, Failure):
            raise Refusal(500, plan.message)
        verdicts = [] if service.shadow else plan.placed_verdicts
        is_english = any(each.lower().split("-")[0] == "en" for each in languages)
        for name in sorted(wanted):
            if not is_english or scores.toxicity(verdicts, ATTRIBUTES[name]) is None:
                if not body.drop_unsupported_attributes:
                    raise _not_english(name, requestedLanguages=languages, detectedLanguages=["und"])
                del wanted[name]
        offsets, results = _utf16_offsets(text) if body.span_annotations else [], {}
        for name, least in wanted.items():
            if (summary := scored(verdicts, name))["value"] >= least:
                spans = [
                    (offsets[each.start], offsets[each.end], [each]) for each in verdicts if offsets and each.scores
                ]
                spans = spans or [(0, len(text.encode("utf-16-le", "surrogatepass")) // 2, verdicts)]
                own: list[Any] = [
                    {"begin": begin, "end": end, "score": scored(parts, name)} for begin, end, parts in spans
                ]
                results[name] = {
                    "summaryScore": summary,
                    "spanScores": [s for s in own if s["score"]["value"] >= least],
                }
        detected = list(dict.fromkeys("en" if each.english else "und" for each in verdicts)) or ["en"]
        extras: dict[str, Any] = {"clientToken": body.client_token} if body.client_token else {}
        if (reasons := plan.review_reasons) and not service.shadow:
            extras |= {"needsReview": True, "reviewReasons": reasons, "urgent": is_urgent(reasons)}
        return Json({"attributeScores": results, "languages": ["en"], "detectedLanguages": detected} | extras)

    @router.post("/v1alpha1/comments:suggestscore", include_in_schema=False)
    async def suggest_score() -> Json:
        raise Refusal(501, "This service stores no text, so it takes no feedback.")

    @router.get("/$discovery/rest", include_in_schema=False)
    async def discovery(request: Request) -> Json:
        names = {"request": "AnalyzeCommentRequest", "response": "AnalyzeCommentResponse"}
        method = {"id": "commentanalyzer.comments.analyze", "path": "v1alpha1/comments:analyze", "httpMethod": "POST"}
        return Json(
            {
                "kind": "discovery#restDescription",
                "discoveryVersion": "v1",
                "name": "commentanalyzer",
                "version": "v1alpha1",
                "rootUrl": str(request.base_url),
                "servicePath": "",
                "parameters": {"key": {"type": "string", "location": "query"}},
                "schemas": {name: {"id": name, "type": "object"} for name in names.values()},
                "resources": {
                    "comments": {"methods": {"analyze": method | {key: {"$ref": name} for key, name in names.items()}}}
                },
            }
        )

    return router
