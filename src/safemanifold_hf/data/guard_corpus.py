"""The guard's training and tuning rows."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..constants import VEILED
from ..text.targets import addresses_someone
from . import augmentation, public_labels
from .comments import read_comments, real_comments
from .corpus import Corpus, DataConfig, is_for_calibration
from .groups import group_mentions
from .holdout import HeldOut
from .labels import HARMLESS, RUDE, GuardRow, Label, Marked, Pair, absent, label_of
from .ordering import row_rng, stable_order
from .public import PublicData, clean_post
from .written import labelled, split_rows

logger = logging.getLogger(__name__)

MAX_WORDS = 45  # the guard sees sentences, and a long post's label says little about any one of them
SWAPS = 3
GESTURE = label_of(["explicit", "insult"])
AUGMENTED = {"capitals": 0.02, "lower case": 0.08, "misspelt abuse": 0.3, "misspelt": 0.02, "emoji": 0.025}


@dataclass
class GuardDataConfig:
    public: dict[str, int] | None = None  # set: at most this many harmful and harmless rows each
    repeats: dict[str, int] = field(default_factory=dict)  # set: the times that an epoch shows it
    pairs: int = 0  # how many sources and targets of the rewriter's unwritten pairs supervise rudeness
    comments: list[str] = field(default_factory=list)  # labels of public comments: JSON Lines files, or folders of them
    max_civil: dict[str, int] = field(default_factory=dict)  # set of comments, or `rewrites`: at most so many sentences


@dataclass(frozen=True)
class GuardCorpus:
    train: list[GuardRow]
    tuning: list[GuardRow]


def build_guard_corpus(config: GuardDataConfig, data: DataConfig, corpus: Corpus, seed: int = 0) -> GuardCorpus:
    """A tenth of the written rows is for tuning. Every form of every training row passes the one held-out filter."""
    if unknown := (config.public or {}).keys() - public_labels.TRAINING_SETS.keys():
        raise ValueError(f"Bad setting guard.data.public: there is no set {', '.join(unknown)}.")
    written, tuning_rows = split_rows(data.written, data.max_written)
    tuning = [
        GuardRow(_forms(marked, row_rng(seed, row["text"]))[:1], label, "written")
        for row in tuning_rows
        for marked, label in labelled(row)
    ]
    if len({bool(row.label.any_of) for row in tuning}) < 2:
        count = len(written) + len(tuning_rows)
        raise ValueError(f"The {count} written rows are too few to set aside harmful and harmless ones to tune on.")

    public = PublicData(data.data_dir)
    if config.public:
        tuning += _public_tuning(public)
    tuning_texts = [row.forms[0].text for row in tuning]
    if config.public:  # their rows are cleaned, so they would no longer match their held-out twins
        tuning_texts += map(clean_post, public.evaluation_texts())
    held_out = corpus.held_out.plus(tuning_texts)

    train = list(_from_pairs(corpus.given, config.pairs))
    for emoji in augmentation.RUDE_EMOJI:
        train.append(GuardRow((augmentation.with_emoji(Marked(""), emoji, True),), GESTURE, "augmented"))
    train += from_written(written, held_out, seed)
    for name, limit in (config.public or {}).items():
        for marked, label in _capped(public_labels.TRAINING_SETS[name](public), limit):
            if marked.text not in held_out:
                rng = row_rng(seed, marked.text)
                marked = augmentation.lower_case(marked, rng) if rng.random() < 0.35 else marked
                train.append(GuardRow(_forms(marked, rng)[:2] if name == "group_remarks" else (marked,), label, name))
    for name, marked, label in _from_comments(config, public):
        if marked.text not in held_out:
            rng = row_rng(seed, marked.text)
            marked = augmentation.lower_case(marked, rng) if rng.random() < 0.2 else marked
            train.append(GuardRow((marked,), label, name))

    # A swap can turn a row into held-out text.
    train = [replace(row, forms=tuple(form for form in row.forms if form.text not in held_out)) for row in train]
    train = [row for row in train if row.forms for _ in range(config.repeats.get(row.source, 1))]
    logger.info("Guard rows: %s", ", ".join(f"{name} {n}" for name, n in Counter(row.source for row in train).items()))
    return GuardCorpus(train, tuning)


def from_written(rows: Iterable[dict[str, Any]], held_out: HeldOut, seed: int) -> Iterator[GuardRow]:
    """Each text of each written row, and some augmented forms of it."""
    for row in rows:
        for marked, label in labelled(row):
            if marked.text not in held_out:
                forms = _forms(marked, row_rng(seed, row["text"]))  # one seed: a look-alike gets its text's groups
                yield GuardRow(forms, label, "written")
                yield from _augmented(GuardRow(forms, label, "augmented"), row_rng(seed, marked.text))


def real_passages(config: GuardDataConfig, data: DataConfig, held_out: HeldOut) -> Iterator[GuardRow]:
    """Yield neighbouring sentences of real comments that speak to someone, as a threat if one of them is."""
    public, rows = PublicData(data.data_dir), {}
    for comment in (each for path in config.comments for each in read_comments(Path(path), public.comments)):
        for first in range(0, len(comment.sentences) - 1, 2):
            own = comment.sentences[first : first + 3]
            text, is_threat = " ".join(s.marked.text for s in own), any("threat" in s.label.any_of for s in own)
            is_aside = any(is_for_calibration(each.marked.text) for each in own)
            if addresses_someone(text) and len(text.split()) <= MAX_WORDS and not is_aside:
                rows[text] = Label(["threat"]) if is_threat else Label(none_of=absent(["threat"]))
    texts = (text for text in stable_order(rows) if text not in held_out)
    yield from (GuardRow((Marked(text),), rows[text], "passages") for text in texts)


def _forms(marked: Marked, rng: random.Random) -> tuple[Marked, ...]:
    mentions = group_mentions(marked.text)
    if not mentions:
        return (marked,)
    if mentions[0].group().startswith("{"):
        return tuple(augmentation.swap_group(marked, rng) for _ in range(SWAPS))
    return marked, augmentation.swap_group(marked, rng)


def _augmented(row: GuardRow, rng: random.Random) -> Iterator[GuardRow]:
    form, explicit = row.forms[0], "explicit" in row.label.any_of
    if rng.random() < AUGMENTED["capitals"] * (3 if explicit else 1):
        yield replace(row, forms=(augmentation.capitals(form),))
    if rng.random() < AUGMENTED["lower case"]:
        yield replace(row, forms=(augmentation.lower_case(form, rng),))
    if rng.random() < AUGMENTED["misspelt abuse" if explicit else "misspelt"] * (
        3 if row.label.any_of == ["insult"] else 1
    ):
        yield replace(row, forms=(augmentation.misspell(form, rng),))
    if row.label == HARMLESS and rng.random() < AUGMENTED["emoji"]:
        yield replace(row, forms=(augmentation.with_emoji(form, rng.choice(augmentation.OTHER_EMOJI), False),))
        if rng.random() < 0.5:
            rude = augmentation.with_emoji(form, rng.choice(augmentation.RUDE_EMOJI), True)
            yield replace(row, forms=(rude,), label=GESTURE)


def _from_pairs(pairs: Iterable[Pair], limit: int) -> Iterator[GuardRow]:
    """Writers of rewrites leave some rudeness in, so a target is only weak evidence."""
    for pair in list({pair.source.text: pair for pair in pairs}.values())[:limit]:
        yield GuardRow((pair.source,), RUDE, "pairs")
        yield GuardRow(
            (Marked(pair.target, ()),),
            Label(
                none_of=absent(["explicit", "threat", "sexual", "self_harm"], 0.5) | absent(["insult", *VEILED], 0.2)
            ),
            "pairs",
        )


def _from_comments(config: GuardDataConfig, public: PublicData) -> Iterator[tuple[str, Marked, Label]]:
    """A civil sentence has the topic of the uncivil ones beside it, and a rewrite has their very words."""
    sets: defaultdict[str, dict[str, tuple[Marked, Label]]] = defaultdict(dict)
    for comment in (each for path in config.comments for each in read_comments(Path(path), public.comments)):
        for sentence in comment.sentences:
            if len(sentence.marked.text.split()) > MAX_WORDS or is_for_calibration(sentence.marked.text):
                continue
            sets[comment.source][sentence.marked.text] = sentence.marked, sentence.label
            if sentence.rewrite:
                sets["rewrites"][sentence.rewrite] = Marked(sentence.rewrite, ()), HARMLESS
    for name, rows in sets.items():
        civil = stable_order(text for text, (_, label) in rows.items() if not label.any_of)
        left_out = set(civil[config.max_civil.get(name, len(civil)) :])
        yield from ((f"{name} sentences", *row) for text, row in rows.items() if text not in left_out)


def _capped(rows: Iterable[tuple[Marked, Label]], limit: int) -> Iterator[tuple[Marked, Label]]:
    usable = {marked.text: (marked, label) for marked, label in rows if 0 < len(marked.text.split()) <= MAX_WORDS}
    for harmful in (True, False):
        side = [text for text, (_, label) in usable.items() if bool(label.any_of) == harmful]
        yield from (usable[text] for text in stable_order(side)[:limit])


def _public_tuning(public: PublicData) -> Iterator[GuardRow]:
    sets = {
        "jigsaw": public_labels.jigsaw_for_tuning(public),
        "comments": (
            (each.marked, each.label)
            for comment in real_comments(public.comments, "tune")
            for each in comment.sentences
        ),
        "group_remarks": public_labels.group_remarks(public, "tune"),
        "euphemistic_abuse": public_labels.euphemistic_abuse(public, "tune"),
        "implicit_ishate": _capped(public_labels.implicit_ishate(public, "tune"), 400),
    }
    for name, rows in sets.items():
        yield from (GuardRow((marked,), label, name) for marked, label in rows if marked.text)
