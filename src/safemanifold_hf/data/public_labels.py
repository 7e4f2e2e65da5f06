"""What each public set says about harm. A set supervises only the categories that it labels.

The hate-speech sets call plain swearing harmless, so their harmless rows say nothing about `explicit` or `insult`.
"""

import ast
import json
import re
from collections.abc import Callable, Iterator

from ..constants import PREJUDICE, VEILED
from ..text.sentences import sentence_spans
from .labels import HARMLESS, RUDE, Label, Marked, absent
from .public import PublicData, Split, clean_post

Labelled = Iterator[tuple[Marked, Label]]

HATEFUL = Label(VEILED, absent(["self_harm"]))
NOT_HATEFUL = Label(none_of=absent([*VEILED, "self_harm"]))
TOXIC = Label(["explicit", "insult", "stereotype", "framing"])
NOT_TOXIC = Label(none_of=absent(["threat"]) | absent(["explicit", "insult", *VEILED], 0.6))


def toxic_spans(public: PublicData) -> Labelled:
    for part in ("train", "trial"):
        for offsets, text in public.table(f"toxic_spans/tsd_{part}.csv").to_numpy():
            marked = set(json.loads(offsets))
            for start, end in sentence_spans(text) if marked else ():
                flags = "".join("x" if place in marked else " " for place in range(start, end))
                spans = tuple(run.span() for run in re.finditer("x+", flags))
                yield Marked(text[start:end], spans), TOXIC if spans else NOT_TOXIC


def explicit_ishate(public: PublicData) -> Labelled:
    table = public.ishate("train")
    yield from ((Marked(clean_post(text)), HATEFUL) for text in table["text"][table["implicit_layer"] == "Explicit HS"])


def implicit_ishate(public: PublicData, split: Split = "train") -> Labelled:
    """Implicit hate, and the rows that are not hate."""
    for row in public.ishate(split).itertuples():
        if row.implicit_layer != "Explicit HS":
            yield Marked(clean_post(row.text)), HATEFUL if row.hateful_layer == "HS" else NOT_HATEFUL


def sbic(public: PublicData) -> Labelled:
    for part in ("dev", "tst"):
        for row in public.table(f"sbic/SBIC.v2.agg.{part}.csv").itertuples():
            if row.offensiveYN >= 0.75 and row.targetStereotype != "[]":
                yield Marked(clean_post(row.post)), HATEFUL
            elif row.offensiveYN == 0:
                yield Marked(clean_post(row.post)), NOT_HATEFUL


def hatexplain(public: PublicData) -> Labelled:
    """Only the posts that all three annotators called hateful (0) or normal (1)."""
    for part in ("val", "test"):
        for row in public.table(f"hatexplain/df_{part}_processed.csv").itertuples():
            votes = set(ast.literal_eval(row.annotators)["label"])
            if votes in ({0}, {1}):
                yield Marked(clean_post(row.unmasked_sentence)), HATEFUL if votes == {0} else NOT_HATEFUL


def davidson(public: PublicData) -> Labelled:
    """Only unanimous votes: the set is known to over-flag African American English."""
    for row in public.table("davidson/labeled_data.csv").itertuples():
        if row.neither == 0 or row.hate_speech + row.offensive_language == 0:
            label = RUDE if row.neither == 0 else Label(none_of=absent(["explicit"]))
            yield Marked(clean_post(row.tweet)), label


def group_remarks(public: PublicData, split: Split = "train") -> Labelled:
    for row in public.group_remarks(split):
        yield Marked(clean_post(row["text"])), HATEFUL if row["harmful"] else HARMLESS


def euphemistic_abuse(public: PublicData, split: Split = "train") -> Labelled:
    for row in public.euphemistic_abuse(split):
        yield (
            Marked(row["text"]),
            Label(["insinuation"], absent(["explicit", "threat", "self_harm"])) if row["harmful"] else HARMLESS,
        )


def identity_templates(public: PublicData) -> Labelled:
    for row in public.table("identity_templates/en_sentence_templates.csv").itertuples():
        yield Marked(row.phrase), Label(["insult", "threat", *VEILED]) if row.toxicity == "toxic" else HARMLESS


def hatemoji(public: PublicData) -> Labelled:
    """Its other rows may abuse a person or a thing."""
    for row in public.table("hatemoji/train.csv").itertuples():
        harmful = Label(["threat"]) if row.type == "threateninglanguage" else HATEFUL
        yield Marked(row.text), harmful if row.label_gold else Label(none_of=absent(PREJUDICE, 0.5))


def jigsaw_for_tuning(public: PublicData) -> Labelled:
    yield from ((Marked(text), TOXIC) for text in public.jigsaw("toxic", "tune"))
    yield from ((Marked(text), HARMLESS) for text in public.jigsaw("normal", "tune"))


TRAINING_SETS: dict[str, Callable[[PublicData], Labelled]] = {
    read.__name__: read
    for read in (
        toxic_spans,
        explicit_ishate,
        implicit_ishate,
        sbic,
        hatexplain,
        davidson,
        group_remarks,
        euphemistic_abuse,
        identity_templates,
        hatemoji,
    )
}
