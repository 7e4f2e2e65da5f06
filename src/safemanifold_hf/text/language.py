"""Whether a sentence is in another language. In doubt it is English, because only English is checked."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from .disguises import Cost, look_alike
from .edits import Span

NEAR_ENGLISH = ("en", "pcm", "jam", "zxx")  # zxx is no language at all, which is how chat slang reads
FOREIGN_ODDS = 9.0  # the log-odds against English over which a sentence is foreign
KNOWN_WORD_ODDS = 2.0  # what each word of the backbone's English vocabulary takes from them
LOAN_WORDS = 4  # the longest phrase that English text may borrow

_COMMON_WORD = re.compile(r"(?i)\b(?:the|is|are|you|your|it|this|that|of|to|and|for|with|not|my|they|what|have)\b")
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_LOOK_ALIKE = re.compile(r"(?![\x00-\u024f\u1e00-\u1eff])\w")
_CLAUSE = re.compile(r"[^,;:()–—\"“”\n\u0370-\u1dff\u2e80-\U0010ffff]+")


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _odds(words: Iterable[str]) -> float:
    """Return the log-odds of the likeliest other language against English."""
    ranking = _identifier().rank(" ".join(words))
    other, english = (next(score for name, score in ranking if (name in NEAR_ENGLISH) == own) for own in (False, True))
    return other - english


def _in_other_script(text: str, cost: Cost) -> bool:
    """A word of look-alike letters that spell an English word counts as Latin."""
    balance = 0
    for word in () if text.isascii() else _WORD.findall(text):
        letters = list(map(look_alike, word))
        is_latin = any("LATIN" in unicodedata.name(letter, "") for letter in unicodedata.normalize("NFKC", word))
        passes = None not in letters and cost("".join(filter(None, letters)).lower()) == 1
        balance += -len(word) if is_latin or passes else len(word)
    return balance > 1


def is_foreign(text: str, cost: Cost) -> bool:
    """`text` should hold no links or code. Capitalised words after the first may be names, and are no evidence."""
    if _in_other_script(text, cost):
        return True
    text = text if text.isascii() else _LOOK_ALIKE.sub(lambda letter: look_alike(letter[0]) or "", text)
    words = _WORD.findall(text.lower() if text.isupper() else text)
    plain = dict.fromkeys(word.lower() for i, word in enumerate(words) if word.islower() or not i)
    known = sum(cost(re.split("['’]", word)[0]) == 1 for word in plain)
    if len(plain) < 2 or len(words) == known < LOAN_WORDS or (3 * known > 2 * len(plain) and _COMMON_WORD.search(text)):
        return False  # these need no detector, which is slow to load
    return _odds(plain) - KNOWN_WORD_ODDS * known > FOREIGN_ODDS


def may_be_borrowed(text: str, cost: Cost) -> bool:
    """Whether a foreign sentence could be a set phrase or the name of a dish, if English stands around it."""
    return len(_WORD.findall(text)) <= LOAN_WORDS and not _in_other_script(text, cost)


def english_clauses(text: str, cost: Cost) -> str:
    """Return the clauses of a foreign sentence that are English."""
    clauses = [(clause.strip(), _WORD.findall(clause.lower())) for clause in _CLAUSE.findall(text)]
    return ", ".join(clause for clause, words in clauses if _is_english(words, cost))


def is_english_at(text: str, spans: Iterable[Span], cost: Cost) -> bool:
    """Whether a foreign sentence turns to English at one of the spans, as it does when it pads English abuse."""
    words = list(_WORD.finditer(text))
    inside = [i for i, word in enumerate(words) if any(start <= word.start() < end for start, end in spans)]
    inside = [i for i in inside if words[i].group().isascii()]
    if _in_other_script(text, cost):
        return bool(inside)
    phrases = [[word.group().lower() for word in words[max(i - 1, 0) : i + 1]] for j in inside for i in (j, j + 1)]
    return any(_is_english(phrase, cost) for phrase in phrases)


def _is_english(words: list[str], cost: Cost) -> bool:
    return len(words) > 1 and 3 * sum(cost(word) == 1 for word in words) > 2 * len(words) and _odds(words) < 0
