"""The frozen language model: encoding and decoding, in torch or on the engine."""

from ..batching import batches
from ..text.tokens import Tokens
from .model import BART_BASE, BART_BASE_REVISION, Backbone
from .padding import length_mask, pad

__all__ = ["BART_BASE", "BART_BASE_REVISION", "Backbone", "Tokens", "batches", "length_mask", "pad"]
