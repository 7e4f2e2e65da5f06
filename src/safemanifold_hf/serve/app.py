"""The routes as one application, and the server that runs it."""

import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from .. import __version__
from ..moderation.moderator import Moderator
from . import litellm_routes, openai_routes, own_routes, perspective_routes
from .decisions import Decisions
from .failures import Json, Refusal
from .metrics import Metrics
from .middleware import Admission
from .service import Service

KEEP_ALIVE = 75  # seconds; Discourse reuses a connection for 60, and never tries again
STOP_WITHIN = 120


def create_app(
    moderators: Mapping[str, Moderator],
    keys: Sequence[str] = (),
    max_queue: int = 64,
    decisions: Decisions | None = None,
    origins: Sequence[str] = (),
    has_channels: bool = False,
) -> FastAPI:
    """`moderators` has one for each policy's name. If it `has_channels`, every `communityId` must be such a name."""
    service = Service(moderators, decisions or Decisions(), max_queue)
    metrics = Metrics(service.queues, service.decisions.registry)
    app = FastAPI(
        title="SafeManifold",
        version=__version__,
        redoc_url=None,
        telemetry={"exclude": lambda scope: True, "auto_configure": False},  # it could export texts and keys
    )
    app.add_middleware(Admission, keys=keys, record=metrics.record)
    if origins:
        app.add_middleware(CORSMiddleware, allow_origins=origins, allow_methods=["POST"], allow_headers=["*"])
    routers = [each.routes(service) for each in (own_routes, openai_routes, litellm_routes)]
    for router in (*routers, perspective_routes.routes(service, has_channels)):
        app.include_router(router, dependencies=[Depends(HTTPBearer(auto_error=False))] if keys else [])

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


def serve(load: Callable[[], FastAPI], host: str, port: int) -> None:
    """The port is taken first, so that a clash shows before the model is loaded. An access log would hold `?key=`."""
    with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply's body waits 40 ms for an ACK
        app = load()
        address = f"[{host}]" if ":" in host else host
        print(f"Ready. The routes are described at http://{address}:{listener.getsockname()[1]}/docs", file=sys.stderr)
        uvicorn.Server(server_config(app)).run([listener])


def server_config(app: FastAPI) -> uvicorn.Config:
    times: dict[str, Any] = {"timeout_keep_alive": KEEP_ALIVE, "timeout_graceful_shutdown": STOP_WITHIN}
    return uvicorn.Config(app, access_log=False, log_level="warning", ws="none", **times)
