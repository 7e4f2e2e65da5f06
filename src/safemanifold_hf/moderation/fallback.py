"""A second writer, such as the user's own language model, for the sentences that the first is unsure of."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from ..reports import Cause, is_urgent
from ..text.blocks import BREAK
from ..text.edits import WordDiff
from ..text.lines import with_breaks
from ..text.words import WORD, is_refusal
from .decisions import Outcome, Step
from .reader import Reader, Sentence
from .search import Search

Fallback = Callable[[str], str | None]

logger = logging.getLogger(__name__)

_SYNTAX = re.compile(r"[<>\[\]{}|`&§\\]|^\s*(?:[-*+#]|\d+[.)]) ")


def unsure_steps(steps: Sequence[Step], review_below: float) -> list[Step]:
    """Return the steps of a text that may be sent. Nothing is, of a text with a threat or distress."""
    if any(is_urgent(step.decision.review_reasons) for step in steps):
        return []
    tried = (Cause.REWRITTEN, Cause.DROPPED, Cause.UNDER_MIN_CONFIDENCE)
    return [
        step
        for step in steps
        if not step.finding.hidden
        and (
            step.decision.cause is Cause.NO_REWRITE
            or (step.decision.cause in tried and (step.decision.confidence or 0) < review_below)
        )
    ]


def second_opinions(steps: Sequence[Step], fallback: Fallback, search: Search) -> list[Outcome | None]:
    """Return each step's new outcome, where the answer passes the checks. A fallback may name its `parallel` calls."""
    with ThreadPoolExecutor(getattr(fallback, "parallel", 1)) as pool:
        ask = pool.map if hasattr(fallback, "parallel") else map
        answers = list(ask(lambda step: _answer(fallback, step.sentence.view.original), steps))
    flagged = [search.flagged(step.sentence, step.finding) for step in steps]
    rewrites = (_usable(step.sentence, text, search.screen.reader) for step, text in zip(steps, answers, strict=True))
    made = [(each, new) for each, new in zip(flagged, rewrites, strict=True) if new]
    search.plan([each for each, _ in made])
    search.judge(made, is_ours=False)
    return [
        Outcome(Cause.FALLBACK, each.confidence, each.candidates[0].text) if each.confidence >= each.bar else None
        for each in flagged
    ]


def _answer(fallback: Fallback, sentence: str) -> str | None:
    try:
        answer = fallback(sentence)
    except Exception as error:
        logger.warning("The fallback failed with %s, so the first result stands.", type(error).__name__)
        return None
    return answer.strip() if isinstance(answer, str) else None


def _usable(sentence: Sentence, answer: str | None, reader: Reader) -> Sentence | None:
    """An answer has just the sentence's protected spans, brings no markup or new line, and is not much longer."""
    original = sentence.view.original
    if not answer or len(answer) > 2 * len(original) + 60 or (is_refusal(answer) and not is_refusal(original)):
        return None
    if Counter(_SYNTAX.findall(answer)) - Counter(_SYNTAX.findall(original)):
        return None
    new = reader.whole(with_breaks(original, BREAK.sub(" ", answer)))
    before, after = (
        sorted(view.original[s.start : s.end] for s in view.protected) for view in (sentence.view, new.view)
    )
    is_new = WordDiff(sentence.view.text, new.view.text).ranges and WORD.search(new.view.text)
    return new if is_new and before == after and len(new.tokens.ids) <= 2 * reader.max_tokens else None
