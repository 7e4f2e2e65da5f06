"""Finding a community's own banned terms. They only flag: the model does the rewriting."""

import re
from collections.abc import Sequence
from itertools import groupby

from .disguises import Cost
from .edits import Span
from .view import View, make_view

_PASSES_FOR = {"a": "@4", "e": "3", "i": "1!|", "l": "1|", "o": "0", "s": "$5", "t": "7"}


class BannedTerms:
    """Whole words, in any case. A view undoes the disguises of known words only, so the pattern allows for the rest."""

    def __init__(self, terms: Sequence[str], cost: Cost) -> None:
        spellings = {each.lower() for term in terms for each in (term, make_view(term, (), cost).text) if each.strip()}
        patterns = map(_pattern, sorted(spellings, key=lambda term: (-len(term), term)))
        self._pattern = re.compile("|".join(patterns), re.IGNORECASE) if spellings else None

    def find(self, view: View) -> list[Span]:
        """Spans of the view's text. What a stand-in hides is not searched."""
        if self._pattern is None:
            return []
        written = [view.from_original(*found.span()) for found in self._pattern.finditer(view.original)]
        seen = [found.span() for found in self._pattern.finditer(view.text)]
        return seen + [(a, b) for a, b in written if not any(start < b and a < end for start, end in view.held)]


def _pattern(term: str) -> str:
    start, end = (edge.isascii() and edge.isalnum() for edge in (term.strip()[0], term.strip()[-1]))
    return r"(?<![^\W_])" * start + r"[\W_]{0,3}".join(map(_word, term.split())) + r"(?![^\W_])" * end


def _word(word: str) -> str:
    """A letter may be stretched to three or more, or masked inside the word. Doubled, it would spell another word."""
    runs = [(letter, len(list(run))) for letter, run in groupby(word)]
    parts = []
    for place, (letter, count) in enumerate(runs):
        mask = "*" if letter.isalpha() and 0 < place < len(runs) - 1 else ""
        one = f"[{re.escape(letter + _PASSES_FOR.get(letter, '') + mask)}]"
        stretched = rf"|{re.escape(letter)}{{3,}}+" if letter.isalpha() else ""
        parts.append(f"(?:{one}{{{count}}}{stretched})")
    return ("[._-]?" if word.isalpha() else "").join(parts)
