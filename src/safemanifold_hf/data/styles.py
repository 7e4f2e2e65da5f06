"""Write lower-cased, tokenised benchmark sentences the ways that people write."""

import random
import re
from collections import Counter
from collections.abc import Iterable

from ..text.words import WORD, detokenize


def learn_names(texts: Iterable[str]) -> dict[str, str]:
    """Words that writers often capitalise in mid-sentence, with that spelling."""
    seen: Counter[str] = Counter()
    capitalised: Counter[str] = Counter()
    for text in texts:
        for word in re.findall(rf"(?<=[a-z,] ){WORD.pattern}", text):
            seen[word.lower()] += 1
            capitalised[word] += not word.islower()
    return {
        word.lower(): word for word, count in reversed(capitalised.most_common()) if count > 0.15 * seen[word.lower()]
    }


def restyle(text: str, names: dict[str, str], rng: random.Random) -> str:
    """The text as published, in plain lower case, in natural case or in capitals. Cased text stays as it is."""
    style = rng.choices(["published", "lower", "natural", "capitals"], weights=[25, 12, 57, 6])[0]
    if style == "published" or not text.islower():
        return text
    text = re.sub(r"(?<=[($#]) |(?<=\w\win) (?='(?!\w))", "", detokenize(text))
    if style == "lower":
        return text
    if style == "capitals":
        return text.upper()
    text = WORD.sub(lambda word: names.get(word.group(), word.group()), text)
    text = re.sub(r"(?:^|[.!?] )[a-z]|\bi\b", lambda start: start.group().upper(), text)
    if rng.random() < 0.1:
        text = text.replace("'", "’")
    return text + "." if text[-1].isalnum() and rng.random() < 0.5 else text
