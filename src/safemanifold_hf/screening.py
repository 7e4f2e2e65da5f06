"""The first release's address of `Verdict`."""

from .outputs import Verdict

__all__ = ["Verdict"]
