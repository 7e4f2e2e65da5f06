"""Rewrite offensive English into civil English with SafeManifold-Diffusion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .outputs import SafeManifoldOutput, SentenceReport
    from .pipeline import SafeManifoldPipeline
    from .scheduler import SafeManifoldScheduler

__version__ = "0.1.0"
__all__ = ["SafeManifoldOutput", "SafeManifoldPipeline", "SafeManifoldScheduler", "SentenceReport"]

_MODULES = {
    "SafeManifoldOutput": "outputs",
    "SafeManifoldPipeline": "pipeline",
    "SafeManifoldScheduler": "scheduler",
    "SentenceReport": "outputs",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
