"""A cell's value as text and as JSON."""

import json
import math
from decimal import Decimal
from typing import Self


class TypedFloat(float):
    """A JSON number that remembers how it was typed."""

    typed: str

    def __new__(cls, typed: str) -> Self:
        number = super().__new__(cls, typed)
        number.typed = typed
        return number

    def __str__(self) -> str:
        return self.typed


def as_text(value: object) -> str:
    if isinstance(value, list | dict):
        return as_json(value)
    return "" if value is None else str(value)


def as_json(value: object, ensure_ascii: bool = False) -> str:
    """Unlike `json.dumps`, it keeps every digit of a number, and writes null for NaN and infinity, which JSON lacks."""
    if isinstance(value, dict):
        pairs = (f"{as_json(str(key), ensure_ascii)}: {as_json(own, ensure_ascii)}" for key, own in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(as_json(each, ensure_ascii) for each in value)}]"
    if isinstance(value, TypedFloat):
        return value.typed
    if isinstance(value, float | Decimal) and not math.isfinite(value):
        return "null"
    return json.dumps(value, ensure_ascii=ensure_ascii, default=str)
