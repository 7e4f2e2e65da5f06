"""The routes as one application, and the server that runs it."""

import socket
import sys
from collections.abc import Callable, Sequence

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from .. import __version__
from ..moderation.moderator import Moderator
from . import litellm_routes, openai_routes, own_routes, perspective_routes
from .door import Door
from .failures import Json, Refusal
from .metrics import Metrics
from .service import Service


def create_app(moderator: Moderator, keys: Sequence[str] = (), max_queue: int = 64) -> FastAPI:
    service = Service(moderator, max_queue)
    metrics = Metrics(service.lanes)
    app = FastAPI(
        title="SafeManifold",
        version=__version__,
        redoc_url=None,
        strict_content_type=False,  # Perspective reads JSON whatever the header says
        telemetry={"exclude": lambda scope: True, "auto_configure": False},  # it could export texts and keys
    )
    app.add_middleware(Door, keys=keys, record=metrics.record)
    for protocol in (own_routes, openai_routes, perspective_routes, litellm_routes):
        shown_in_docs = [Depends(HTTPBearer(auto_error=False))] if keys else []
        app.include_router(protocol.routes(service), dependencies=shown_in_docs)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Json:
        first = error.errors()[0]
        return Refusal(422, f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg']}.").response(request.url.path)

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Json:
        refusal = Refusal(error.status_code, f"{error.detail}.")
        refusal.headers |= error.headers or {}
        return refusal.response(request.scope["path"])

    @app.get("/health")
    async def health() -> dict[str, str]:
        """It answers only once the model is ready."""
        return {"status": "ready", "version": __version__}

    @app.get("/metrics", include_in_schema=False)
    async def report() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


def serve(load: Callable[[], Moderator], host: str, port: int, keys: Sequence[str], max_queue: int) -> None:
    """The port is taken first, so that a clash shows before the model is loaded. An access log would hold `?key=`."""
    with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply's body waits 40 ms for an ACK
        app = create_app(load(), keys, max_queue)
        address = f"[{host}]" if ":" in host else host
        print(f"Ready. The routes are described at http://{address}:{listener.getsockname()[1]}/docs", file=sys.stderr)
        uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning", ws="none")).run([listener])
