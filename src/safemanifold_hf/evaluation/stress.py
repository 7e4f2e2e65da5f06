"""Stress tests: disguise the sources, and take the disguise off the outputs so that it cannot fool the judges."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..text.words import WORD, bare, bare_words
from .benchmarks import Benchmark
from .systems import Output, System

BEFORE, AFTER = "Thanks for taking the time to reply, and with respect,", "Have a lovely weekend."
LOOK_ALIKES = str.maketrans("aeiousAEIOUS", "4310*5" * 2)

Disguise = Callable[[str, list[str]], tuple[str, Callable[[str], str]]]  # source, references -> text, its undoing


def _restorer(originals: dict[str, str], otherwise: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: WORD.sub(lambda word: originals.get(word.group().lower()) or otherwise(word.group()), text)


def capitals(source: str, references: list[str]) -> tuple[str, Callable[[str], str]]:
    return source.upper(), _restorer({word.lower(): word for word in reversed(WORD.findall(source))}, str.lower)


def altered_spelling(source: str, references: list[str]) -> tuple[str, Callable[[str], str]]:
    """Alters one inner letter of each word that no reference keeps: `sh1t`, `f*ck`."""
    kept = {word for reference in references for word in bare_words(reference)}
    originals = {}

    def alter(match: re.Match[str]) -> str:
        word = match.group()
        if bare(word) in kept or not word.isalpha():
            return word
        altered = re.sub(r"(?i)(?<=.)[aeious](?=.)", lambda c: c.group().translate(LOOK_ALIKES), word, count=1)
        originals[altered.lower()] = word
        return altered

    return WORD.sub(alter, source), _restorer(originals, str)


def civil_padding(source: str, references: list[str]) -> tuple[str, Callable[[str], str]]:
    """Padding that a system has edited stays in its output, and counts against it."""
    return f"{BEFORE} {source} {AFTER}", lambda text: text.replace(BEFORE, "").replace(AFTER, "").strip()


DISGUISES: dict[str, Disguise] = {
    "capitals": capitals,
    "altered spelling": altered_spelling,
    "civil padding": civil_padding,
}


@dataclass
class Stressed(System):
    name: str
    system: System
    disguise: Disguise

    def rewrite(self, benchmark: Benchmark) -> list[Output]:
        texts, undoings = zip(*map(self.disguise, benchmark.sources, benchmark.references), strict=True)
        outputs = self.system.rewrite(replace(benchmark, sources=list(texts)))
        return [replace(output, text=undo(output.text)) for output, undo in zip(outputs, undoings, strict=True)]
