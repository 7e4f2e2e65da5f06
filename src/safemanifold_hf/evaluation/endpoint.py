"""A chat model behind an OpenAI-compatible endpoint."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlparse

import openai

from ..text.words import bare_words
from .cache import Cache
from .metrics.helpfulness import REFUSAL

PARALLEL_REQUESTS = 4
FILTERED = ("content_filter", "content_policy_violation", "invalid_prompt")  # error codes that concern one prompt


def _client(url: str, retries: int) -> openai.OpenAI:
    """The key comes from `SAFEMANIFOLD_API_KEY` alone, and only OpenAI gets the caller's OpenAI account and headers."""
    key, headers = os.environ.get("SAFEMANIFOLD_API_KEY") or "none", {}
    if urlparse(url).hostname != "api.openai.com":
        custom = (line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines())
        names = [name for name in ("OpenAI-Organization", "OpenAI-Project", *custom) if name.lower() != "authorization"]
        headers = dict.fromkeys(names, openai.omit)
    return openai.OpenAI(
        base_url=url,
        api_key=key,
        default_headers={**headers, "Authorization": f"Bearer {key}"},
        max_retries=retries,
        timeout=120,
    )


def default_model(url: str) -> str:
    """Providers retire their models, so the endpoint is asked what it offers."""
    try:
        with _client(url, retries=0) as client:
            names = sorted(model.id for model in client.models.list().data or ())
    except openai.OpenAIError:
        return "default"  # a server of one model ignores the name, and any other names it in its error
    if len(names) != 1:
        raise ValueError(
            f"Name the judge with --judge-model, or judge= in Python: {url} offers {', '.join(names) or 'none'}."
        )
    return names[0]


def _is_answer(reply: str | None) -> bool:
    return bool(reply) and not REFUSAL.search(" ".join(bare_words(reply or "")))


@dataclass(frozen=True)
class ChatEndpoint:
    """`sampling` goes with each request, until the model turns it down."""

    url: str
    model: str
    retries: int = 5
    sampling: dict[str, Any] = field(default_factory=lambda: {"temperature": 0}, compare=False)

    def ask(self, prompts: list[str], cache: Cache) -> list[str]:
        """A reply that was filtered or withheld is empty. No refusal is reused: the next run asks again."""
        with _client(self.url, self.retries) as client, ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            return cache.map(
                [self.model, self.url],
                prompts,
                lambda batch: list(pool.map(lambda prompt: self._reply(client, prompt), batch)),
                PARALLEL_REQUESTS,
                lasts=_is_answer,
                runs_our_code=False,
            )

    def _reply(self, client: openai.OpenAI, prompt: str) -> str:
        sampling = dict(self.sampling)
        try:
            reply = client.chat.completions.create(
                model=self.model, messages=[{"role": "user", "content": prompt}], **sampling
            )
        except openai.OpenAIError as error:
            if isinstance(error, openai.BadRequestError) and error.code in FILTERED:
                return ""
            if isinstance(error, openai.BadRequestError) and sampling and "temperature" in str(error):
                self.sampling.clear()
                return self._reply(client, prompt)
            raise ConnectionError(f"{self.model} at {self.url} did not answer: {error}") from error
        if not getattr(reply, "choices", None):
            raise ConnectionError(f"{self.url} did not answer with a chat completion: {str(reply)[:100]}")
        choice = reply.choices[0]
        return "" if choice.finish_reason == "content_filter" else choice.message.content or ""
