"""What every request goes through: the key, the limit on its size, and being dropped if its client hangs up."""

import asyncio
import hashlib
import hmac
import time
from collections.abc import Callable, Sequence

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .failures import Refusal, log_failure

MAX_BODY_BYTES = 2**20
GUARDRAIL_PATH = "/beta/litellm_basic_guardrail_api"
MAX_GUARDRAIL_BYTES = 2**25  # LiteLLM sends each image twice
STALLED_SECONDS, UPLOAD_SECONDS = 10, 60
OPEN_PATHS = ("/health", "/docs", "/openapi.json", "/$discovery/rest")
HUNG_UP = 499


def _digest(key: str) -> bytes:
    """Digests have one length, so comparing them does not give a key's away."""
    return hashlib.sha256(key.encode(errors="replace")).digest()


class Admission:
    """`record` is told each request's route, status and seconds."""

    def __init__(self, app: ASGIApp, keys: Sequence[str], record: Callable[[str, int, float], None]) -> None:
        self.app, self.keys, self.record = app, list(map(_digest, keys)), record

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, start, status = Request(scope, receive), time.perf_counter(), HUNG_UP

        async def reply(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            self._check_key(request)
            await self._answer(scope, await _body(request), receive, reply)
        except ClientDisconnect:
            pass
        except Refusal as refusal:
            await refusal.response(scope["path"])(scope, receive, reply)
        except Exception as error:
            log_failure(error)
            await Refusal(500, "The service failed.").response(scope["path"])(scope, receive, reply)
        self.record(getattr(scope.get("route"), "path", "other"), status, time.perf_counter() - start)

    def _check_key(self, request: Request) -> None:
        if not self.keys or request.scope["path"] in OPEN_PATHS:
            return
        headers = request.headers
        bearer = headers.get("authorization", "").partition(" ")[2].strip()
        offered = bearer, headers.get("x-api-key"), headers.get("x-goog-api-key"), request.query_params.get("key")
        if not sum(hmac.compare_digest(_digest(each), key) for each in offered if each for key in self.keys):
            raise Refusal(401, "The API key is missing or wrong.", "invalid_api_key")

    async def _answer(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        """Once the body is read, the server's next message is that the connection or the answer has ended."""
        MutableHeaders(scope=scope)["content-type"] = "application/json"  # `curl -d` and `fetch` name other types
        messages: asyncio.Queue[Message] = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": body})
        answering, ended = asyncio.ensure_future(self.app(scope, messages.get, send)), asyncio.ensure_future(receive())
        try:
            await asyncio.wait([answering, ended], return_when=asyncio.FIRST_COMPLETED)
            if answering.done():
                answering.result()
        finally:
            answering.cancel()
            ended.cancel()


async def _body(request: Request) -> bytes:
    """An upload that stalls is given up, or it would keep the service from ever stopping."""
    limit = MAX_GUARDRAIL_BYTES if request.scope["path"] == GUARDRAIL_PATH else MAX_BODY_BYTES
    body, too_large = bytearray(), Refusal(413, f"The body is over the limit of {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    try:
        async with asyncio.timeout(UPLOAD_SECONDS), asyncio.timeout(STALLED_SECONDS) as stall:
            async for chunk in request.stream():
                stall.reschedule(asyncio.get_running_loop().time() + STALLED_SECONDS)
                body += chunk
                if len(body) > limit:
                    raise too_large
    except TimeoutError:
        refusal = Refusal(408, "The body did not arrive in time.")
        refusal.headers["Connection"] = "close"
        raise refusal from None
    return bytes(body)
