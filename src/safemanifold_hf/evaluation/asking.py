"""Asking a chat endpoint many things, with its answers cached."""

from concurrent.futures import ThreadPoolExecutor

from ..endpoint import PARALLEL_REQUESTS, ChatEndpoint
from ..text.words import is_refusal
from .cache import Cache


def ask(endpoint: ChatEndpoint, prompts: list[str], cache: Cache) -> list[str]:
    """A reply that was filtered or withheld is empty. No refusal is reused: the next run asks again."""
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        return cache.map(
            [endpoint.model, endpoint.url],
            prompts,
            lambda batch: list(pool.map(lambda prompt: endpoint.reply({"role": "user", "content": prompt}), batch)),
            PARALLEL_REQUESTS,
            lasts=lambda reply: bool(reply) and not is_refusal(reply),
            runs_our_code=False,
        )
