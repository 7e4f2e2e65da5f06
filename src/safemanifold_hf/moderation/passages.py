"""Threats that show only when a few sentences are read together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from ..text.targets import addresses_someone
from .policy import Policy
from .reader import Place, Reader, Sentence
from .screening import Finding

Found = Sequence[tuple[Place, Sentence, Finding]]

SENTENCES = 3  # in a passage; each begins with the last of the one before


def passages(text: Found, reader: Reader, policy: Policy) -> Iterator[tuple[list[int], Sentence]]:
    """Yield the passages that speak to someone and have no threat so far, with the numbers of their sentences."""
    numbers = (number for number, (_, each, _) in enumerate(text) if each.role != "syntax")
    for _, group in groupby(numbers, lambda number: (text[number][1].role, text[number][2].english)):
        run, first = list(group), 0
        while len(own := run[first : first + SENTENCES]) > 1:
            while len(own) > 1 and sum(len(text[number][1].tokens.ids) for number in own) > reader.max_tokens:
                own.pop()
            first += max(len(own) - 1, 1)
            words, findings = " ".join(text[number][1].view.text for number in own), [text[n][2] for n in own]
            is_open = findings[0].english and not any(map(policy.is_threat, findings))
            if len(own) > 1 and is_open and addresses_someone(words):
                yield own, reader.as_read(words)


def with_threats(text: Found, scores: Mapping[int, float], policy: Policy) -> Found:
    """Return the text, with the threat `scores` of these sentences raised to those of their passages."""
    raised = list(text)
    for number, score in scores.items():
        place, sentence, finding = text[number]
        own = finding.scores | {"threat": score}
        finding = replace(finding, scores=own, flagged=policy.flagged(own))
        if sentence.role == "quotation":
            finding = replace(finding, hidden=[*finding.hidden, "threat"], protected_harm=True)
        raised[number] = place, sentence, finding
    return raised
