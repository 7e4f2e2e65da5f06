"""Choosing rows by a hash of their text, so that a choice stays the same as data and libraries change."""

import hashlib
import random
from collections.abc import Iterable


def stable_order(items: Iterable[str]) -> list[str]:
    """The distinct items, shuffled in a way that no seed, library version or input order changes."""
    return sorted(set(items), key=lambda item: hashlib.sha256(item.encode()).digest())


def in_share(item: str, share: float) -> bool:
    """True for that share of all strings, whatever others there are."""
    return int.from_bytes(hashlib.sha256(item.encode()).digest()[-4:]) < share * 2**32


def row_rng(seed: int, text: str) -> random.Random:
    """Seeded by the row, so that adding rows leaves the others, and their cached features, as they were."""
    return random.Random(f"{seed} {text}")


def source_id(text: str) -> str:
    """What stands for a public text in our files."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]
