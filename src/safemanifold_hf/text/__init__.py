"""Strings and offsets. Nothing here knows about tensors."""
