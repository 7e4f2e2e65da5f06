"""The frozen language model: its tokens, batches, decoding and int8 layers."""

from .batching import batches, length_mask, pad
from .model import BART_BASE, BART_BASE_REVISION, Backbone
from .tokens import Tokens

__all__ = ["BART_BASE", "BART_BASE_REVISION", "Backbone", "Tokens", "batches", "length_mask", "pad"]
