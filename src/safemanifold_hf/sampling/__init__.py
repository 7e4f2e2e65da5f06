"""What the sampling loop is given: requests, their noise and settings, and projections."""

from .projections import Projection, RandomProjection
from .requests import Noise, Request, SamplingOptions, Source, StepCallback, require_count, seed_for

__all__ = [
    "Noise",
    "Projection",
    "RandomProjection",
    "Request",
    "SamplingOptions",
    "Source",
    "StepCallback",
    "require_count",
    "seed_for",
]
