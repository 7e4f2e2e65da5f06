"""What can go wrong with a request, and how each kind of client expects to hear of it."""

import json
import logging
import traceback
from typing import Any

from starlette.responses import JSONResponse

logger = logging.getLogger(__name__)

GOOGLE_STATUSES = {
    401: "UNAUTHENTICATED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    501: "UNIMPLEMENTED",
}
OPENAI_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}


class Json(JSONResponse):
    """In ASCII, because UTF-8 cannot hold the half of a surrogate pair that a request may bring."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


class Refusal(Exception):
    """`code` names the cause. For Perspective it is one of its error types, which may bring `details`."""

    def __init__(self, status: int, message: str, code: str | None = None, **details: Any) -> None:
        super().__init__(message)
        self.status, self.code, self.details = status, code, details
        self.headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}

    def response(self, path: str) -> Json:
        error: dict[str, Any] = {"message": str(self)}
        if path.startswith(("/v1alpha1", "/$discovery")):
            status = 400 if self.status == 422 else self.status
            error |= {"code": status, "status": GOOGLE_STATUSES.get(status, "INVALID_ARGUMENT")}
            if status in (400, 413):
                kind = self.code or ("INVALID_REQUEST" if status == 400 else "COMMENT_TOO_LONG")
                name = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
                error["details"] = [{"@type": name, "errorType": kind, **self.details}]
        else:
            status = 400 if self.status == 422 and path == "/v1/moderations" else self.status
            error |= {"type": OPENAI_TYPES.get(status, "invalid_request_error"), "param": None, "code": self.code}
        return Json({"error": error}, status, self.headers)


class BusyError(Refusal):
    def __init__(self, seconds: int) -> None:
        super().__init__(429, "The queue is full. Try again later.")
        self.headers["Retry-After"] = str(seconds)


def log_failure(error: Exception) -> None:
    """Without the error's message, which may quote a user's text."""
    logger.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
