"""Which rewrites are worth learning from."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from ..text.edits import Span
from ..text.words import WORD, bare, bare_words, detokenize, is_negated
from .augmentation import fill_placeholders
from .labels import Marked, Pair
from .lexicon import toxic_word_spans
from .minimal_edits import minimal_edit
from .styles import learn_names, restyle
from .written import labelled

HELD_OUT, LOOSE = "matches held-out text", "adds more than max_new_words words"
MIN_LENGTH = 0.6  # of the source without its toxic words
_NO_NOUN = re.compile(
    r"\b(?:an?|the|your|my|their|our|these|those|such)"
    r"(?= (?:who|that|which|and|but|or|in|on|of|to|for|with|at|like|is|are|was|were|i|you|he|she|it)\b|$)"
)


class Dropped(NamedTuple):
    source: str
    target: str
    reason: str


def is_close(source: str, target: str, max_new_words: int | None) -> bool:
    before = bare_words(source)
    return max_new_words is None or sum(word not in before for word in bare_words(target)) <= max_new_words


def is_faithful(source: str, target: str, toxic_words: frozenset[str]) -> bool:
    """False if the rewrite loses a negation, a number or much of its length, or leaves a determiner with no noun."""
    before, after = bare_words(source), bare_words(target)
    others = [word for word in before if word not in toxic_words]
    return (
        bool(after)
        and (is_negated(target) or not is_negated(source))
        and all(word in after for word in others if word.isdigit())
        and len(after) >= MIN_LENGTH * len(others) - 1
        and _dangling(after) <= _dangling(before)
    )


def _dangling(words: list[str]) -> int:
    """How many determiners have no noun."""
    return len(_NO_NOUN.findall(" ".join(words)))


def _fault(source: str, target: str, toxic_words: frozenset[str], max_new_words: int | None) -> str | None:
    if bare(source) == bare(target):
        return "is unedited"
    if not toxic_words.isdisjoint(bare_words(target)):
        return "is still toxic"
    if not is_close(source, target, max_new_words):
        return LOOSE
    return None if is_faithful(source, target, toxic_words) else "loses meaning or grammar"


def select_pairs(
    rewrites: Sequence[tuple[str, str]],
    toxic_words: frozenset[str],
    max_new_words: int | None,
    rng: random.Random,
    drop: Callable[[Dropped], object] = lambda dropped: None,
) -> list[Pair]:
    """Restyle each source, and rebuild its clean, faithful rewrites as minimal edits.

    Of a source's rewrites, only those with the fewest edits away from a toxic word are kept. `drop` is told of
    each of the others.
    """
    names = learn_names(target for _, target in rewrites)
    styled = {source: restyle(source, names, rng) for source in dict.fromkeys(source for source, _ in rewrites)}
    usable: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for source, target in rewrites:
        if fault := _fault(source, target, toxic_words, max_new_words):
            drop(Dropped(source, target, fault))
            continue
        edited = minimal_edit(styled[source], detokenize(target))
        if edited in usable[styled[source]]:
            drop(Dropped(source, target, "repeats another rewrite"))
        usable[styled[source]][edited] = _needless_edits(source, target, toxic_words)
    pairs = []
    for source, targets in usable.items():
        for target, needless in targets.items():
            if needless > min(targets.values()):
                drop(Dropped(source, target, "edits more than another rewrite"))
            else:
                spans = toxic_word_spans(source, toxic_words) or _removed(source, target) or None
                pairs.append(Pair(Marked(source, spans), target))
    return pairs


def _needless_edits(source: str, target: str, toxic_words: frozenset[str]) -> int:
    before = bare_words(source)
    changes = SequenceMatcher(None, before, bare_words(target), autojunk=False).get_opcodes()
    return sum(kind != "equal" and toxic_words.isdisjoint(before[max(i - 2, 0) : j + 2]) for kind, i, j, *_ in changes)


def _removed(source: str, target: str) -> tuple[Span, ...]:
    """The longest word that the rewrite drops, which is the likeliest harm when no known word is there."""
    kept = set(bare_words(target))
    gone = [word.span() for word in WORD.finditer(source) if bare(word.group()) not in kept]
    return tuple(sorted(gone, key=lambda span: span[0] - span[1])[:1])


def written_pairs(rows: Iterable[dict[str, Any]]) -> Iterator[Pair]:
    """The harmful rows that have a rewrite, with the same group on both sides."""
    for row in rows:
        if row.get("category") and row.get("rewrite"):
            source, label = next(labelled(row))
            source, target = (fill_placeholders(text, row["text"]) for text in (source, Marked(row["rewrite"])))
            yield Pair(source, target.text, label)


def new_words(pairs: Iterable[Pair]) -> set[str]:
    """The words that rewrites bring in. One that only a single source's rewrite brings may be a typing error."""
    brought: Counter[str] = Counter()
    for source, target in {pair.source.text: pair.texts for pair in pairs}.values():
        before, after = (set(WORD.findall(text.lower().replace("’", "'"))) for text in (source, target))
        brought.update(word for word in after - before if re.fullmatch(r"[a-z]+(?:'[a-z]+)?", word))
    return {word for word, count in brought.items() if count > 1 and (len(word) > 1 or word in "ai")}
