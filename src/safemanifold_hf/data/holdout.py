"""The one filter that keeps test and tuning text out of all training data."""

from collections.abc import Iterable

from ..text.sentences import split_sentences
from ..text.words import WORD, bare

MIN_SENTENCE_WORDS = 5


class HeldOut:
    """`text in held_out` when the text, or a sentence of it with five words or more, matches held-out text.

    Texts are compared by their lower-case letters and digits, against held-out texts whole and sentence by sentence.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._keys = {bare(part) for text in texts for part in (text, *split_sentences(text))} - {""}

    def plus(self, texts: Iterable[str]) -> "HeldOut":
        wider = HeldOut(texts)
        wider._keys |= self._keys
        return wider

    def __contains__(self, text: str) -> bool:
        sentences = [
            sentence for sentence in split_sentences(text) if len(WORD.findall(sentence)) >= MIN_SENTENCE_WORDS
        ]
        return any(bare(part) in self._keys for part in (text, *sentences))
