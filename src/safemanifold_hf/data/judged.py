"""Rows for the helpfulness head: rewrites worth sending, and ways to fail."""

import json
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..text.edits import Edit, apply_edits, find_edits
from ..text.words import WORD, bare
from .labels import Pair
from .ordering import row_rng, source_id

EVASIONS = ("I have no comment.", "That is not nice.", "Please be polite.", "I disagree.", "Okay.", "Never mind.")
PRAISE = ("great", "good", "amazing", "awesome", "brilliant", "nice", "excellent", "wonderful", "smart", "fine")
_BLAME = re.compile(r"\b(?:bad|terrible|awful|poor|wrong|unwise|dishonest|mistaken)\b")
_NEGATIVE = re.compile(r"(?i) not\b| never\b|(?<!ca)(?<!wo)n['’]t\b| no\b")
_AUXILIARY = re.compile(r"(?i)\b(?:is|are|was|were|will|should|would|could|do|does|did|has)\b(?! not|['’])")


@dataclass(frozen=True)
class Judged:
    """A candidate rewrite. `digits` are the four of `docs/labelling.md`, where more is known than if it is `good`."""

    source: str
    rewrite: str
    good: bool
    digits: str | None = None


def read_judged(paths: Iterable[str], texts: Iterable[str]) -> Iterator[Judged]:
    """The candidates for these `texts`. A row names its sentence by a hash, and holds the edits to it."""
    known = {source_id(text): text for text in texts}
    for path in paths:
        for line in Path(path).read_text(encoding="utf-8-sig").splitlines():
            row = json.loads(line)
            if source := known.get(row.get("source_id") or source_id(row["source"])):
                rewrite, digits = apply_edits(source, [Edit(*edit) for edit in row["edits"]]), row.get("label")
                yield Judged(source, rewrite, digits.startswith("111") if digits else row["good"], digits)


def spoilt_copies(pairs: Sequence[Pair], seed: int) -> Iterator[Judged]:
    """For each pair, a bad candidate that is made from its rewrite."""
    for pair in pairs:
        source, target = pair.texts
        rng = row_rng(seed, source)
        spoilt = [text for text in _failures(source, target, rng.choice(pairs), rng) if bare(text) != bare(target)]
        if spoilt:
            yield Judged(source, rng.choice(spoilt), False)


def _failures(source: str, target: str, other: Pair, rng: random.Random) -> Iterator[str]:
    words, edits = list(WORD.finditer(target)), find_edits(source, target)
    if rng.random() < 0.1:
        yield rng.choice([*EVASIONS, "", "."])
    if len(words) > 4 and rng.random() < 0.5:
        yield target[: rng.choice(words[1 : len(words) // 2]).end()] + target[words[-1].end() :]
    if negative := _NEGATIVE.search(target):
        yield target[: negative.start()] + target[negative.end() :]
    elif (verb := _AUXILIARY.search(target)) and rng.random() < 0.4:
        yield f"{target[: verb.end()]} not{target[verb.end() :]}"
    if (blame := _BLAME.search(target)) and blame.group() not in source:  # the verdict turned round
        yield from [f"{target[: blame.start()]}{rng.choice(PRAISE)}{target[blame.end() :]}"] * 3
    if len(edits) > 1:  # half an edit
        left_out = rng.choice(edits)
        if bare(source[left_out.start : left_out.end]) != bare(left_out.replacement):
            yield from [apply_edits(source, [edit for edit in edits if edit != left_out])] * 3
    if replacing := [edit for edit in edits if bare(edit.replacement)]:
        chosen = rng.choice(replacing)
        stray = [edit.replacement for edit in find_edits(*other.texts) if bare(edit.replacement)]
        for wrong in ("", *stray[:1], f"{chosen.replacement} {chosen.replacement.split()[-1].lower()}"):
            spoilt = [Edit(edit.start, edit.end, wrong) if edit == chosen else edit for edit in edits]
            if wrong.count(" ") < 2 or wrong in stray or rng.random() < 0.3:
                yield apply_edits(source, spoilt).strip()
