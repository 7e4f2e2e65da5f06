"""Rewrite offensive English into civil English with SafeManifold-Diffusion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import TextTooLongError
    from .outputs import SafeManifoldOutput, SentenceReport, Verdict
    from .pipeline import SafeManifoldPipeline
    from .scheduler import SafeManifoldScheduler
    from .text.edits import Edit

__version__ = "0.2.0"
__all__ = [
    "Edit",
    "SafeManifoldOutput",
    "SafeManifoldPipeline",
    "SafeManifoldScheduler",
    "SentenceReport",
    "TextTooLongError",
    "Verdict",
]

_MODULES = {
    "Edit": "text.edits",
    "SafeManifoldOutput": "outputs",
    "SafeManifoldPipeline": "pipeline",
    "SafeManifoldScheduler": "scheduler",
    "SentenceReport": "outputs",
    "TextTooLongError": "errors",
    "Verdict": "outputs",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
