"""Reading a word through its disguise. The result is what the model sees, never what the user gets back."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby, islice, product

from anyascii import anyascii
from confusable_homoglyphs.confusables import confusables_data

Cost = Callable[[str], int]  # a word's number of tokens: a real word has few

SPACED = re.compile(r"(?<![\w'’])[^\W_](?P<gap>\. |[ ._*-]| {2,3})(?:[^\W_](?P=gap))+[^\W_](?![\w'’])")
INVISIBLE = (
    "\u00ad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\u3164\ufeff\U000e0000-\U000e007f"
)
_LEET = str.maketrans("@4310!$57|", "aaeioissti")
_LONGEST = 40


@lru_cache(maxsize=4096)
def look_alike(character: str) -> str | None:
    """The ASCII that a character passes for: `""` if it is invisible or an accent, `None` if there is none."""
    name = unicodedata.name(character, "")
    if character.isascii():
        return character
    if re.match(f"[{INVISIBLE}]", character) or name.startswith("COMBINING"):
        return ""
    if unicodedata.normalize("NFKC", character).isascii() or "LATIN" in name:
        return anyascii(character).strip("()") or None
    if name.startswith(("CYRILLIC", "GREEK", "ARMENIAN", "CHEROKEE", "LISU", "COPTIC")):
        for twin in (entry["c"] for entry in confusables_data.get(character, ())):
            if len(twin) == 1 and "LATIN" in unicodedata.name(twin, ""):
                return "I" if twin == "l" and character.isupper() else anyascii(twin)
    return None


def undisguised(word: str, cost: Cost) -> str:
    """The plainest reading of a word with look-alike letters, odd capitals, digits for letters, or stretching."""
    if not word.isascii():
        letters = list(map(look_alike, word.replace("’", "'")))
        if None in letters:
            return word
        word = "".join(letter or "" for letter in letters)
    if len(word) > _LONGEST:
        word = re.sub(r"(.)\1{2,}", r"\1\1\1", word)
    if len(word) > _LONGEST or word == "I":
        return word
    plain = word if word.islower() or word.istitle() else min(word, word.lower(), key=cost)
    readings = [plain]
    if len(re.findall("[A-Za-z]", word)) >= (1 if "$" in word else 2) and re.search(r"[\d@!$|._-]", word):
        spelled = re.sub("[._-]", "", word.lower().translate(_LEET))
        most = min(cost(plain) - 1, 2 if re.search(r"[\d@!$|]", word) else 1)
        readings += [each for each in (spelled, spelled.replace("i", "l")) if cost(each) <= most]
    if re.search(r"(?i)([a-z])\1\1", word):
        readings += _unstretched(readings[-1].lower())
    return min(readings, key=cost) if len(readings) > 1 else plain


def _unstretched(word: str) -> Iterator[str]:
    runs = [[letter * 2, letter] if len(list(run)) > 1 else [letter] for letter, run in groupby(word)]
    return map("".join, islice(product(*runs), 32))


def unspaced(letters: str, cost: Cost) -> str:
    """A match of `SPACED` as a word. Its first or last letter may be a word of its own, as in `a f o o l`."""
    joined = re.sub(r"[ ._*-]", "", letters)
    splits = [[joined]]
    if joined[0] in "aAIuU":
        splits.append([joined[0], joined[1:]])
    if joined[-1] in "aIuU":
        splits.append([joined[:-1], joined[-1]])
    readings = [[undisguised(word, cost) for word in words] for words in splits]
    return " ".join(min(readings, key=lambda words: (sum(map(cost, words)), -len(words))))
