"""A chat model behind an OpenAI-compatible endpoint."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import openai

from .cache import Cache

PARALLEL_REQUESTS = 4


@dataclass(frozen=True)
class ChatEndpoint:
    """The key comes from `SAFEMANIFOLD_API_KEY` alone, so that a key meant for another service is never sent."""

    url: str
    model: str
    retries: int = 5

    def ask(self, prompts: list[str], cache: Cache) -> list[str]:
        key = os.environ.get("SAFEMANIFOLD_API_KEY") or "none"
        with (
            openai.OpenAI(base_url=self.url, api_key=key, max_retries=self.retries, timeout=120) as client,
            ThreadPoolExecutor(PARALLEL_REQUESTS) as pool,
        ):
            return cache.map(
                [self.model, self.url],
                prompts,
                lambda batch: list(pool.map(lambda prompt: self._reply(client, prompt), batch)),
                PARALLEL_REQUESTS,
            )

    def _reply(self, client: openai.OpenAI, prompt: str) -> str:
        try:
            reply = client.chat.completions.create(
                model=self.model, messages=[{"role": "user", "content": prompt}], temperature=0
            )
        except openai.OpenAIError as error:
            raise ConnectionError(f"{self.model} at {self.url} did not answer: {error}") from error
        if not getattr(reply, "choices", None):
            raise ConnectionError(f"{self.url} did not answer with a chat completion: {str(reply)[:100]}")
        return reply.choices[0].message.content or ""
