"""What the sampling loop is given: requests, their noise and settings, and projections."""

from .inference import inference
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
    "inference",
    "row_by_row",
]
