"""What the pipeline returns."""

from dataclasses import dataclass

from diffusers.utils import BaseOutput

from .results import Results


@dataclass
class SafeManifoldOutput(Results, BaseOutput):
    """Each list has one item for each input, also when the input was a single string."""
