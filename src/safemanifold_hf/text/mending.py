"""Carrying a decoded rewrite over to the sentence as it was written, without leaving debris."""

import re
from collections.abc import Iterator, Sequence

from .edits import Edit, Span, WordDiff
from .lines import with_breaks
from .protection import keeps
from .view import View, is_shouted

_PAIRS = [("**", "**"), ("__", "__"), ("~~", "~~"), ("*", "*"), ("_", "_"), ('"', '"'), ("“", "”"), ("'", "'")]
_PAIRS += [("‘", "’"), ("(", ")")]
_SOUNDS_LIKE_A_VOWEL = re.compile(r"(?i)(?!uni(?![nmd])|us[eu]|ut[io]|eu|one\b|once)[aeiou]|hour|hono|honest|heir")
_OPENING = r"[\"“‘'(\[*_~]*"


def transfer(view: View, diff: WordDiff, whole: bool = False) -> str | None:
    """`view.original`, with `diff`'s changes to `view.text`.

    `None` if a change touches a protected span. A deletion goes around one, unless it must be `whole`.
    """
    text, done = view.original, len(view.original)
    for change in reversed(list(_word_changes(diff))):
        start, end = view.to_original(change.start, change.end)
        if end > done:  # another change has taken the hashtag or spaced-out word that this one is in
            continue
        done = start
        overlaps = [span for span in view.protected if span.start < end and start < span.end]
        if overlaps and not whole and not change.replacement and start < end:
            text = _delete_around(text, start, end, [(span.start, span.end) for span in overlaps])
        elif overlaps:
            return None
        else:
            text = _splice(text[:start], text[start:end], change.replacement, text[end:])
    text = with_breaks(view.original, text)
    return text if keeps(view.original, text, view.protected) else None


def _word_changes(diff: WordDiff) -> Iterator[Edit]:
    """Differences of case or spacing are none. An insertion has the space that joins it to the word before."""
    old, new, after = diff.old, diff.new, diff.after
    for i1, i2, j1, j2 in diff.ranges:
        words = after[new[j1].start() : new[j2 - 1].end()] if j1 < j2 else ""
        if i1 < i2:
            yield Edit(old[i1].start(), old[i2 - 1].end(), words)
        elif i1:
            yield Edit(old[i1 - 1].end(), old[i1 - 1].end(), after[new[j1 - 1].end() : new[j2 - 1].end()])
        elif old:  # the word that was first may lose its capital
            yield Edit(*old[0].span(), after[new[0].start() : new[j2].end()])


def _delete_around(text: str, start: int, end: int, kept: Sequence[Span]) -> str:
    bounds = [start, *(place for span in kept for place in span), end]
    for first, last in reversed(list(zip(bounds[::2], bounds[1::2], strict=True))):
        if word := re.search(r"\w(?:.*\w)?", text[first:last]):
            a, b = first + word.start(), first + word.end()
            text = _splice(text[:a], text[a:b], "", text[b:])
    return text


def _splice(left: str, old: str, new: str, right: str) -> str:
    opens = bool(re.fullmatch(_OPENING, left) or re.search(rf"[.!?]\s+{_OPENING}$", left))
    shouted = is_shouted(left + old + right)
    left, right = _close_marks(left, old, right)
    if new:
        new = new.upper() if shouted else new.lower() if new.isupper() and len(new) > 1 else new
        new = new.replace("'", "’") if "’" in left + old + right else new
        if old and new[0] in ",.;:!?":
            left = left.rstrip()
        right = new + (" " if new[-1].isalnum() and right[:1].isalnum() else "") + right
        left += " " if left[-1:].isalnum() and new[0].isalnum() else ""
    else:
        left, right = _close_gap(left, right)
    if opens and old[:1].isupper():
        right = re.sub(rf"^(\s*{_OPENING})([a-z])(?=[a-z'’]*\b(?![@:/]|\.\w))", lambda m: m[1] + m[2].upper(), right)
    return _agree(left, right, len(new), shouted)


def _close_marks(left: str, old: str, right: str) -> tuple[str, str]:
    """Keep the half of a pair of emphasis marks that stands inside `old`, so that the other half is not left alone."""
    for mark in ("**", "__", "~~", "*", "_"):
        inner = re.findall(rf"(?<![\w*]){re.escape(mark)}(?=\w)|(?<=\w){re.escape(mark)}(?![\w*])", old)
        if len(inner) % 2 and left.count(mark) % 2:
            return (left.removesuffix(mark), right) if left.endswith(mark) else (f"{left.rstrip()}{mark} ", right)
        if len(inner) % 2 and mark in right:
            return left, right.replace(mark, "", 1)
    return left, right


def _close_gap(left: str, right: str) -> tuple[str, str]:
    """What is left of the punctuation and the space on both sides of a deletion."""
    if not left:
        right = re.sub(r"^[&+=^|/\\]+(?=\w)", "", right)
    joiner = re.search(r"(?<=\w)[&+_=~^|/\\]+$", left)
    if joiner and (right.startswith(joiner[0]) or not re.search(r"\w", right)):
        return left[: joiner.start()], right
    for opening, closing in _PAIRS * 2:
        if re.search(rf"(?<!\w){re.escape(opening)} ?$", left) and re.match(rf" ?{re.escape(closing)}(?!\w)", right):
            left, right = left.rstrip().removesuffix(opening), right.lstrip().removeprefix(closing)
    before, after = left.rstrip(), right.lstrip()
    space = left[len(before) :] or right[: len(right) - len(after)]
    if re.fullmatch(_OPENING, before) or re.search(r"(?:\s[\"*_]+|[(\[“‘])$", left):
        return left, re.sub(r"^(?:[,;:!?–—-]+|\.+(?!\w))?\s*", "", after)
    if before[-1] in ".!?" and re.match(r"[,;:]|[.!?]+(?:\s|$)", after):
        return before, after.lstrip(",;:.!?")
    if re.match(r"$|[,;:!?)\]”]|\.(?!\w)|[\"*_]+(?:\W|$)", after):
        spaced = right[:1].isspace() and after  # as in a tokenised text
        return re.sub(r"\s*[,;:–—-]$", "", before), space + after if spaced else after
    if after[0] == "-" and right[0] == "-":
        after = after[1:]
    return before.removesuffix("-") if re.search(r"\w-$", left) else before, (
        space or " " * (before[-1] != "/")
    ) + after


def _agree(left: str, right: str, length: int, shouted: bool) -> str:
    """Choose "a" or "an" just before an edit, and at the end of the `length` characters that it brought."""
    text = left + right
    for place in {len(left) + length: None, len(left): None}:
        article = re.search(r"(?<![\w'’-])([aA])[nN]?(?=\s*[*_\"“]*$)", text[:place])
        word = re.match(r"\s+[*_\"“]*([A-Za-z]{2,})", text[article.end() :]) if article else None
        if article and word and (shouted or not word[1].isupper()):
            ending = ("N" if shouted else "n") if _SOUNDS_LIKE_A_VOWEL.match(word[1]) else ""
            text = text[: article.start()] + article[1] + ending + text[article.end() :]
    return text
