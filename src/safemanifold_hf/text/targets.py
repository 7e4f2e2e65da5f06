"""Whom a text speaks to, and whom its harsh words are about. A writer in distress often turns them on themselves."""

import re
from collections.abc import Iterable

from .edits import Span

_SUBJECT = re.compile(
    r"(?i)\b(?:(?P<writer>i|im|me|myself|(?:my \w+|life|it|this|that|everything) is)"
    r"|you|youre|your|yourself|u|ur|he|she|they|him|her|them|is|are|these|those|user)\b"
)
_YOU = re.compile(r"(?i)\b(?:you(?:re?|rs|rself)?|u|ur|ya)\b")


def is_about_others(sentence: str, marks: Iterable[Span]) -> bool:
    """Go by the last person named before each marked word, or else by the first one after it."""
    subjects = list(_SUBJECT.finditer(sentence))
    nearest = (next((each for each in subjects[::-1] if each.start() < end), subjects[0]) for _, end in marks)
    return bool(subjects) and any(not each["writer"] for each in nearest)


def mentions_others(sentence: str) -> bool:
    return any(not each["writer"] for each in _SUBJECT.finditer(sentence))


def addresses_someone(text: str) -> bool:
    return bool(_YOU.search(text))
