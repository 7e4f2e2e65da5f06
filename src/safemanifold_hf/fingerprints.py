"""Recognising weights."""

import hashlib
from collections.abc import Mapping

import ml_dtypes
import numpy as np


def fingerprint_of(weights: Mapping[str, np.ndarray]) -> str:
    """A hash that is coarse enough to survive storage in fp16 and loading that in bf16."""
    digest = hashlib.sha256()
    for _, weight in sorted(weights.items()):
        digest.update(weight.astype(np.float16).astype(np.float32).astype(ml_dtypes.bfloat16).tobytes())
    return digest.hexdigest()[:16]
