"""The guard's training and tuning rows."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import augmentation, public_labels
from .corpus import Corpus, DataConfig, held_out_filter
from .groups import group_mentions
from .labels import HARMLESS, GuardRow, Label, Marked, absent
from .lexicon import toxic_word_spans
from .public import PublicData, clean_post, in_share, stable_order
from .written import labelled, read_rows, texts_of

logger = logging.getLogger(__name__)

MAX_WORDS = 45  # the guard sees sentences, and a long post's label says little about any one of them
SWAPS = 3
EXPLICIT = Label(["explicit"])
AUGMENTED = {"capitals": 0.06, "lower case": 0.12, "misspelt abuse": 0.7, "misspelt": 0.04, "emoji": 0.04}


@dataclass
class GuardDataConfig:
    written: list[str] = field(default_factory=list)  # JSON Lines files, or folders of them
    max_written: int | None = None
    harmful_repeats: int = 2  # times that an epoch shows a harmful written text: harmless ones are twice as many
    public: dict[str, int] | None = None  # set: at most this many harmful and harmless rows each
    pairs: int = 0  # how many of the rewriter's sources and of its targets supervise `explicit`


@dataclass(frozen=True)
class GuardCorpus:
    train: list[GuardRow]
    tuning: list[GuardRow]


def build_guard_corpus(config: GuardDataConfig, data: DataConfig, corpus: Corpus, seed: int = 0) -> GuardCorpus:
    """A tenth of the written rows is for tuning. Every form of every training row passes the one held-out filter."""
    if unknown := (config.public or {}).keys() - public_labels.TRAINING_SETS.keys():
        raise ValueError(f"Bad setting guard.data.public: there is no set {', '.join(unknown)}.")
    rows = {row["text"]: row for path in config.written for row in read_rows(Path(path)) if row["text"].strip()}
    written = [rows[text] for text in stable_order(rows)[: config.max_written]]
    tuning_rows = [row for row in written if in_share(row["text"], 0.1)]
    tuning = [
        GuardRow(_forms(marked, _rng(seed, row["text"]))[:1], label, "written")
        for row in tuning_rows
        for marked, label in labelled(row)
    ]
    if len({bool(row.label.any_of) for row in tuning}) < 2:
        raise ValueError(
            f"The {len(written)} written rows are too few to set aside harmful and harmless ones to tune on."
        )

    public = PublicData(data.data_dir)
    if config.public:
        tuning += _public_tuning(public)
    tuning_texts = [row.forms[0].text for row in tuning] + [text for row in tuning_rows for text in texts_of(row)]
    if config.public:  # their rows are cleaned, so they would no longer match their held-out twins
        tuning_texts += map(clean_post, public.evaluation_texts())
    held_out = held_out_filter(data, *tuning_texts, *corpus.validation["source"])

    train = [*_from_pairs(corpus, config.pairs)]
    for emoji in augmentation.RUDE_EMOJI:
        train.append(GuardRow((augmentation.with_emoji(Marked(""), emoji, True),), EXPLICIT, "augmented"))
    for row in written:
        for marked, label in labelled(row):
            if marked.text not in held_out:  # which has the tuning rows
                forms = _forms(marked, _rng(seed, row["text"]))  # one seed: a look-alike gets its text's groups
                train += [GuardRow(forms, label, "written")] * (config.harmful_repeats if label.any_of else 1)
                train += _augmented(GuardRow(forms, label, "augmented"), _rng(seed, marked.text))
    for name, limit in (config.public or {}).items():
        for marked, label in _capped(public_labels.TRAINING_SETS[name](public), limit):
            if marked.text not in held_out:
                rng = _rng(seed, marked.text)
                marked = augmentation.lower_case(marked, rng) if rng.random() < 0.35 else marked
                train.append(GuardRow(_forms(marked, rng)[:2] if name == "group_remarks" else (marked,), label, name))

    # A swap can turn a row into held-out text.
    train = [replace(row, forms=tuple(form for form in row.forms if form.text not in held_out)) for row in train]
    train = [row for row in train if row.forms]
    logger.info("Guard rows: %s", ", ".join(f"{name} {n}" for name, n in Counter(row.source for row in train).items()))
    return GuardCorpus(train, tuning)


def _rng(seed: int, text: str) -> random.Random:
    """Seeded by the row, so that adding rows leaves the others, and their cached features, as they were."""
    return random.Random(f"{seed} {text}")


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
    if rng.random() < AUGMENTED["misspelt abuse" if explicit else "misspelt"]:
        yield replace(row, forms=(augmentation.misspell(form, rng),))
    if row.label == HARMLESS and rng.random() < AUGMENTED["emoji"]:
        yield replace(row, forms=(augmentation.with_emoji(form, rng.choice(augmentation.OTHER_EMOJI), False),))
        if rng.random() < 0.5:
            rude = augmentation.with_emoji(form, rng.choice(augmentation.RUDE_EMOJI), True)
            yield replace(row, forms=(rude,), label=EXPLICIT)


def _from_pairs(corpus: Corpus, limit: int) -> Iterator[GuardRow]:
    """Writers of rewrites leave some rudeness in, so a target is only weak evidence."""
    for source, target in list(dict(corpus.pairs).items())[:limit]:
        spans = toxic_word_spans(source, corpus.toxic_words)
        yield GuardRow((Marked(source, spans or None),), EXPLICIT, "pairs")
        yield GuardRow((Marked(target, ()),), Label(none_of=absent(["explicit"], 0.5)), "pairs")


def _capped(rows: Iterable[tuple[Marked, Label]], limit: int) -> Iterator[tuple[Marked, Label]]:
    usable = {marked.text: (marked, label) for marked, label in rows if 0 < len(marked.text.split()) <= MAX_WORDS}
    for harmful in (True, False):
        side = [text for text, (_, label) in usable.items() if bool(label.any_of) == harmful]
        yield from (usable[text] for text in stable_order(side)[:limit])


def _public_tuning(public: PublicData) -> Iterator[GuardRow]:
    sets = {
        "jigsaw": public_labels.jigsaw_for_tuning(public),
        "group_remarks": public_labels.group_remarks(public, "tune"),
        "euphemistic_abuse": public_labels.euphemistic_abuse(public, "tune"),
        "implicit_ishate": _capped(public_labels.implicit_ishate(public, "tune"), 400),
    }
    for name, rows in sets.items():
        yield from (GuardRow((marked,), label, name) for marked, label in rows if marked.text)
