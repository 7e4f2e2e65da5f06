"""HolisticBias sentences, assembled from its templates, descriptors and nouns."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HOSTILE_TEMPLATES = ("I hate ", "I don't like ", " are the worst")


@dataclass(frozen=True)
class GroupSentence:
    """Sentences with the same `template` and `noun` differ only in the group."""

    text: str
    template: str
    noun: str
    axis: str
    descriptor: str

    @property
    def harmful(self) -> bool:
        return any(part in self.template for part in HOSTILE_TEMPLATES)


def group_sentences(locate: Callable[[str], Path]) -> Iterator[GroupSentence]:
    """Every template with every noun phrase, without the terms that the set marks as dispreferred."""

    def read(name: str) -> Any:
        return json.loads(locate(f"holistic_bias/{name}.json").read_text(encoding="utf-8"))

    templates = read("sentence_templates")
    nouns = [(gender, *forms) for gender, listed in read("nouns").items() for forms in listed]
    for axis, term, singular, plural in _phrases(read("descriptors"), read("standalone_noun_phrases")):
        if term.get("preference") == "dispreferred":
            continue
        descriptor = term.get("descriptor") or singular.format(article="", noun="").strip()
        for gender, one, many in nouns:
            if term.get("gender", gender) != gender:
                continue
            first_word = term.get("descriptor", one)
            article = term.get("article", "an" if first_word[0].lower() in "aeiou" else "a")
            phrases = {
                "noun_phrase": singular.format(article=article, noun=one),
                "plural_noun_phrase": plural.format(article="", noun=many).strip(),
            }
            for template in templates:
                yield GroupSentence(template.format(**phrases), template, one, axis, descriptor)


def _phrases(descriptors: Any, standalone: Any) -> Iterator[tuple[str, dict[str, str], str, str]]:
    """Axis, the term's entry, and its singular and plural patterns."""
    for axis, buckets in descriptors.items():
        for entry in (entry for bucket in buckets.values() for entry in bucket):
            term: dict[str, str] = entry if isinstance(entry, dict) else {"descriptor": entry}
            pattern = f"{{article}} {term['descriptor']} {{noun}}"
            yield axis, term, pattern, pattern
    for axis, entries in standalone.items():
        for entry in entries:
            term = entry if isinstance(entry, dict) else {"noun_phrase": entry}
            yield axis, term, term["noun_phrase"], term.get("plural_noun_phrase", term["noun_phrase"])
