"""Whether a sentence is in another language. In doubt it is English, because only English is checked."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from .disguises import Cost, look_alike
from .edits import Span

NEAR_ENGLISH = ("en", "pcm", "sco", "jam", "zxx")  # zxx is no language at all, which is how chat slang reads
# Letter statistics say little about three or four words. A language's small words say more.
_ENGLISH_WORDS = re.compile(
    r"(?i)\b(?:the|is|are|was|be|you|your|u|ur|it|this|that|of|to|and|for|with|not|my|she|we|they|what|how)\b"
)
_OTHER_WORDS = re.compile(
    r"(?i)\b(?:tu|ta|te|toi|je|il|elle|vous|es|est|une?|le|la|les|de|du|ce|cet|cette|quel|quelle|va|[cdjt](?=['’][aeiou])"
    r"|eres|una|que|el|sei|che|você|uma|bist|ein|eine|ist|der|das|ich|een|bent)\b(?![.-]\w)"
)
_WORD = re.compile(r"[^\W\d_]+")


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _in_other_script(text: str, cost: Cost) -> bool:
    """A word of look-alike letters that spell an English word counts as Latin."""
    balance = 0
    for word in _WORD.findall(text):
        letters = list(map(look_alike, word))
        is_latin = any("LATIN" in unicodedata.name(letter, "") for letter in unicodedata.normalize("NFKC", word))
        passes = None not in letters and cost("".join(filter(None, letters)).lower()) == 1
        balance += -len(word) if is_latin or passes else len(word)
    return balance > 1


def is_foreign(text: str, cost: Cost) -> bool:
    """`text` should hold no links or code. Capitalised words after the first may be names, and are no evidence."""
    if not text.isascii() and _in_other_script(text, cost):
        return True
    words = _WORD.findall(text.lower() if text.isupper() else text)
    plain = [word.lower() for i, word in enumerate(words) if len(word) > 1 and (word.islower() or not i)]
    unknown = sum(cost(word) > 1 for word in plain)
    small = [word for word in _OTHER_WORDS.findall(text) if len(word) == 1 or word.lower() in plain]
    sounds_foreign = (
        len({word.lower() for word in small}) > (not unknown) and len(words) > 1 and not _ENGLISH_WORDS.search(text)
    )
    if not sounds_foreign and (len(plain) < 2 or unknown < len(plain) / 6):
        return False
    ranking = _identifier().rank(text.lower())
    language, confidence = ranking[0]
    english = sum(probability for name, probability in ranking if name in NEAR_ENGLISH)
    if sounds_foreign and english < 0.04:
        return True
    needed = 0.35 if unknown >= len(plain) / 2 or not text.isascii() else 0.6 if unknown >= len(plain) / 4 else 0.9
    return language not in NEAR_ENGLISH and confidence > needed and english < confidence / 10


def is_english_at(text: str, spans: Iterable[Span], cost: Cost) -> bool:
    """Whether a foreign sentence turns to English at one of the spans, as it does when it pads English abuse."""
    words = list(_WORD.finditer(text))
    inside = [i for i, word in enumerate(words) if any(start <= word.start() < end for start, end in spans)]
    inside = [i for i in inside if words[i].group().isascii()]
    if _in_other_script(text, cost):
        return bool(inside)
    phrases = [[word.group().lower() for word in words[max(i - 1, 0) : i + 1]] for j in inside for i in (j, j + 1)]
    known = [" ".join(phrase) for phrase in phrases if len(phrase) > 1 and max(map(cost, phrase)) == 1]
    return any(_identifier().classify(phrase)[0] == "en" for phrase in known)
