"""The first release's address of `Verdict`."""

from .reports import Verdict

__all__ = ["Verdict"]
