"""The mode that every use of the model runs in."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def inference(device: torch.device) -> Iterator[None]:
    """With no gradients, and in the model's own precision whatever `torch.autocast` the caller is in."""
    with torch.no_grad(), torch.autocast(device.type, enabled=False):
        yield
