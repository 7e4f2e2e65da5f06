"""From the guard's chances for each word to the harm that the denoiser is shown."""

from ..reports import Verdict
from ..sampling import Request
from .reader import Sentence

LEAST_LEVEL = 0.1


def marked_request(
    sentence: Sentence, verdict: Verdict, category: str, seed: int = 0, boldness: float = 1.0
) -> Request:
    """If no word is sure, the levels rise with the highest chance. More `boldness` raises the doubtful ones."""
    scale = min(1.0, 1.5 * max(verdict.word_chances, default=0)) or 1.0
    levels = [(chance / scale) ** (1 / boldness) for chance in verdict.word_chances]
    marks = {word: level for word, level in zip(sentence.view.words, levels, strict=False) if level >= LEAST_LEVEL}
    return Request(sentence.tokens, seed, sentence.view.held, None, list(marks), category, list(marks.values()))
