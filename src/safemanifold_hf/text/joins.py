"""Words that are run together, or joined by something other than a space."""

import re
from collections.abc import Iterator

from .disguises import Cost, undisguised
from .edits import Span

# Two words or more, with up to three other characters between each. A call such as `kill_all_jobs()` is code.
_WORD = r"[A-Za-z]++(?:['’][a-z]++)?"
JOINED = re.compile(rf"(?<![^\W_]|['’]){_WORD}(?:(?:[^\w\s'’()]|_){{1,3}}+{_WORD})++(?P<code>[^\W_]|\()?")
_JOINER = re.compile(r"[^A-Za-z'’]+")
_LONGEST = 40


def joiners(found: re.Match[str], cost: Cost) -> Iterator[Span]:
    """What stands for spaces in a match of `JOINED`: nothing, if it is one word in disguise or an ordinary pair."""
    run, words = found.group(), _JOINER.split(found.group().lower())
    if found["code"]:
        return
    if len(words) == 2 and not re.search(r"[&+_=~^\\\U0001f000-\U0001faff]", run):
        return
    if 2 * sum(len(word) == 1 and word not in "aiu" for word in words) >= len(words) - 1:
        return
    if max(map(len, words)) > 2 and sum(map(cost, words)) <= cost(undisguised(run, cost)):
        yield from (joiner.span() for joiner in _JOINER.finditer(found.string, *found.span()))


def split_run(run: str, cost: Cost) -> str:
    """A hashtag or a handle as the fewest whole words that spell it, or as it is if none do."""
    if not run.isascii() or len(run) > _LONGEST or cost(run) == 1:
        return run
    best: dict[int, list[str]] = {0: []}
    for end in range(1, len(run) + 1):
        words = [(start, run[start:end].lower()) for start in best if end - start <= 14]
        fits = [[*best[start], word] for start, word in words if (len(word) > 1 or word in "aiu") and cost(word) == 1]
        if fits:
            best[end] = min(fits, key=len)
    found = best.get(len(run), [])
    return " ".join(found) if found and len(run) >= 2.6 * len(found) else run
