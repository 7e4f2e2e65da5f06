"""Finding a community's own banned terms. They only flag: the model does the rewriting."""

import re
from collections.abc import Sequence
from itertools import groupby

from .disguises import INVISIBLE, Cost
from .edits import Span
from .view import View, make_view

_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u9fff]")  # Thai, Lao, Japanese and Chinese
_PASSES_FOR = {"a": "@4", "e": "3", "i": "1!|", "l": "1|", "o": "0", "s": "$5", "t": "7"}


class BannedTerms:
    """Whole words, in any case. A view undoes the disguises of known words only, so the pattern allows for the rest."""

    def __init__(self, terms: Sequence[str], cost: Cost) -> None:
        plain = [make_view(term, (), cost).text for term in terms if re.search("[A-Za-z]", term)]
        self._spellings = spellings = {term.lower() for term in (*terms, *plain) if term.strip()}
        patterns = map(_pattern, sorted(spellings, key=lambda term: (-len(term), term)))
        self._pattern = re.compile("|".join(patterns), re.IGNORECASE) if spellings else None

    def find(self, view: View) -> list[Span]:
        """Spans of the view's text. What a stand-in hides is not searched."""
        written = [view.from_original(*span) for span in self._matches(view.original)]
        visible = [(a, b) for a, b in written if not any(start < b and a < end for start, end in view.held)]
        return self._matches(view.text) + visible

    def _matches(self, text: str) -> list[Span]:
        """Digits stand for letters only beside a letter."""
        found = self._pattern.finditer(text) if self._pattern else ()
        return [each.span() for each in found if re.search(r"[^\W\d]", each[0]) or each[0] in self._spellings]


def _pattern(term: str) -> str:
    start, end = (edge.isalnum() and not _UNSPACED.match(edge) for edge in (term.strip()[0], term.strip()[-1]))
    return r"(?<![^\W_])" * start + r"[\W_]{0,3}".join(map(_word, term.split())) + r"(?![^\W_])" * end


def _word(word: str) -> str:
    """A letter may be stretched to three or more, or masked inside the word. Doubled, it would spell another word."""
    runs = [(letter, len(list(run))) for letter, run in groupby(word)]
    parts = []
    for place, (letter, count) in enumerate(runs):
        mask = "*" if letter.isalpha() and 0 < place < len(runs) - 1 else ""
        one = f"[{re.escape(letter + _PASSES_FOR.get(letter, '') + mask)}]"
        stretched = rf"|{re.escape(letter)}{{3,}}+" if letter.isalpha() else ""
        parts.append(f"(?:(?:{one}[{INVISIBLE}]*+){{{count}}}{stretched})")
    return ("[._-]?" if word.isalpha() else "").join(parts)
