"""Narrowing the harm in a sentence of several lines down to its line, as in a chat that names no speakers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from .policy import DOUBT
from .reader import Placed, Sentence
from .screening import Finding
from .search import Search

Find = Callable[[Iterable[Sentence]], Mapping[Sentence, Finding]]


def line_by_line(texts: Sequence[Placed], find: Find, search: Search) -> list[Placed]:
    """Return the texts, with a sentence replaced by its lines wherever those show all of its harm."""
    reader, bar, findings = search.screen.reader, DOUBT * search.screen.policy.default_threshold, find(())
    sentences = dict.fromkeys(each for text in texts for _, each in text if each.role != "syntax")
    doubtful = (s for s in sentences if findings[s].flagged or max(findings[s].scores.values(), default=0) > bar)
    lines = {each: own for each in doubtful if (own := reader.lines(each))}
    findings = find(line for own in lines.values() for _, line in own)
    lines = {each: own for each, own in lines.items() if _suffice([s for _, s in own], each, findings, search)}
    return [
        [
            (replace(place, offset=place.offset + offset) if offset else place, line)
            for place, each in text
            for offset, line in lines.get(each, [(0, each)])
        ]
        for text in texts
    ]


def _suffice(lines: list[Sentence], whole: Sentence, findings: Mapping[Sentence, Finding], search: Search) -> bool:
    """A line that ends in a rude word may be half of a clause, which cannot be rewritten alone."""
    policy, standards = search.screen.policy, search.standards
    shown = {kind for line in lines for kind in policy.objects_to(findings[line].flagged)}
    for line in lines[:-1]:
        own = findings[line]
        can_go = policy.is_threat(own) or max(own.triage, default=0) >= standards.drop_threshold
        if not can_go and any(end == len(line.view.original) for _, end in own.marks):
            return False
    return bool(shown) and shown >= set(policy.objects_to(findings[whole].flagged))
