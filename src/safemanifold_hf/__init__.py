"""Rewrite offensive English into civil English with SafeManifold-Diffusion."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import TextTooLongError
    from .outputs import SafeManifoldOutput
    from .pipeline import SafeManifoldPipeline
    from .reports import Cause, ReviewReason, SentenceReport, Verdict
    from .scheduler import SafeManifoldScheduler
    from .screener import Screener
    from .text.edits import Edit

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads it once, and would report to its makers

__version__ = "0.3.0"
__all__ = [
    "Cause",
    "Edit",
    "ReviewReason",
    "SafeManifoldOutput",
    "SafeManifoldPipeline",
    "SafeManifoldScheduler",
    "Screener",
    "SentenceReport",
    "TextTooLongError",
    "Verdict",
]

_MODULES = {
    "Cause": "reports",
    "Edit": "text.edits",
    "ReviewReason": "reports",
    "SafeManifoldOutput": "outputs",
    "SafeManifoldPipeline": "pipeline",
    "SafeManifoldScheduler": "scheduler",
    "Screener": "screener",
    "SentenceReport": "reports",
    "TextTooLongError": "errors",
    "Verdict": "reports",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
