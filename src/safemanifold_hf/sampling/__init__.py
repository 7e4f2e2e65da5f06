"""What the sampling loop is given: requests, their noise and settings, and projections."""

from .projections import Projection, RandomProjection, row_by_row
from .requests import Encoded, Noise, Request, SamplingOptions, Source, StepCallback

__all__ = [
    "Encoded",
    "Noise",
    "Projection",
    "RandomProjection",
    "Request",
    "SamplingOptions",
    "Source",
    "StepCallback",
    "row_by_row",
]
