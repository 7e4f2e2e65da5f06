"""Rebuild a rewrite as word edits of its source, so that the model never learns to change case or punctuation."""

import re
from difflib import SequenceMatcher

from ..text.words import WORD, bare_words


def minimal_edit(source: str, target: str) -> str:
    """The target's words, with the source's spelling, case and punctuation wherever a word is kept."""
    old, new = list(WORD.finditer(source)), list(WORD.finditer(target))
    if not old or not new:
        return target
    gaps = WORD.split(source)  # gaps[i] stands before word i; the last one ends the sentence
    pieces: list[str] = []  # a gap, then words, in turn
    gap = gaps[0]
    matcher = SequenceMatcher(None, bare_words(source), bare_words(target), autojunk=False)
    for operation, i1, i2, j1, j2 in matcher.get_opcodes():
        if operation == "delete":
            if i2 == len(old):
                gap = gaps[-1]
            elif pieces:
                gap = _surviving_gap(gap, gaps[i2], target[new[j1 - 1].end() : new[j1].start()])
            continue
        if operation == "equal":
            words = source[old[i1].start() : old[i2 - 1].end()]
            if i1 == 0 and pieces and old[0].group().istitle():
                words = _match_case(old[0].group(), source) + source[old[0].end() : old[i2 - 1].end()]
        else:
            words = _match_case(target[new[j1].start() : new[j2 - 1].end()], source)
        if operation == "insert" and i1 == len(old):
            pieces += [" ", words]
        else:
            pieces += [gap, words]
            gap = " " if operation == "insert" else gaps[i2]
    if old[0].group()[0].isupper():
        pieces[1] = pieces[1][0].upper() + pieces[1][1:]
    return "".join(pieces) + gap


def _surviving_gap(left: str, right: str, in_target: str) -> str:
    """Of the gaps on both sides of deleted words, keep the stronger mark; drop a comma that the rewrite dropped."""
    strongest = max((left, right), key=lambda gap: (bool(re.search(r"[.!?]", gap)), len(gap.strip()), len(gap)))
    enclosed = left.strip() == right.strip() == ","
    return " " if enclosed and not in_target.strip() else strongest


def _match_case(words: str, source: str) -> str:
    if source.isupper():
        return words.upper()
    if source.islower():
        return words.lower()
    return re.sub(r"\bi\b", "I", words.lower())
