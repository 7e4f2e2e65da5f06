"""The rewriter's training corpus, from the public sets or from the user's own."""

import logging
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from datasets import Dataset

from ..text.words import bare, bare_words
from .augmentation import swapped_pair
from .comments import LabelledSentence, read_comments
from .holdout import HeldOut
from .labels import Pair
from .lexicon import mine_toxic_words
from .ordering import in_share, stable_order
from .pairs import HELD_OUT, LOOSE, Dropped, is_close, select_pairs, written_pairs
from .public import PublicData, rewrite_set
from .tables import read_columns
from .written import split_rows, texts_of

logger = logging.getLogger(__name__)

CALIBRATION_SHARE = 0.04


@dataclass
class DataConfig:
    data_dir: str | None = None  # the public files on disk; without it they are downloaded
    pairs: str | None = None  # a file or hf://ORG/NAME that replaces ParaDetox
    source_column: str = "source"
    target_column: str = "target"
    safe: str | None = None  # a file or hf://ORG/NAME of safe sentences; each trains as its own rewrite
    safe_column: str = "text"
    written: list[str] = field(default_factory=list)  # labelled rows: JSON Lines files, or folders of them
    comments: list[str] = field(default_factory=list)  # labels and rewrites of public comments; needs `hold_out_public`
    max_written: int | None = None
    max_written_pairs: int | None = None  # the other written rows train only the guard
    judged: list[str] = field(default_factory=list)  # JSON Lines files of candidate rewrites, each labelled good or bad
    swapped_pairs: int = 0  # at most so many written and real pairs are shown again, about another group
    split: str = "train"  # of Hub data sets
    hold_out_public: bool = True  # drop rows that match the public test and tuning sets
    hold_out_files: list[str] = field(default_factory=list)  # more such text, in a column named `text`
    max_new_words: int | None = None  # drop pairs that bring in more
    max_tokens: int = 128  # skip longer rows
    max_pairs: int | None = None
    max_paradetox: int | None = None  # the same limit, but not on the user's own pairs
    public_safe: int = 0  # how many unmarked sentences of `toxic_spans` to add to the safe ones


@dataclass(frozen=True)
class Corpus:
    given: list[Pair]  # from ParaDetox, or the user's
    written: list[Pair]
    safe: list[str]
    validation: Dataset  # `source` and `references`
    held_out: HeldOut
    dropped: list[Dropped] = field(default_factory=list)
    sentences: list[LabelledSentence] = field(default_factory=list)  # of real comments
    swapped: list[Pair] = field(default_factory=list)

    @property
    def real(self) -> list[Pair]:
        return [
            Pair(each.marked, each.rewrite, each.label)
            for each in self.sentences
            if each.rewrite and not is_for_calibration(each.marked.text)
        ]

    @property
    def pairs(self) -> list[Pair]:
        return self.real + self.given + self.written + self.swapped


def is_for_calibration(sentence: str) -> bool:
    """No model learns these, so that the confidence is fitted to text that is new to them."""
    return in_share(sentence + "confidence", CALIBRATION_SHARE)


def build_corpus(config: DataConfig, seed: int = 0) -> Corpus:
    rng = random.Random(seed)
    public = PublicData(config.data_dir)
    train, validation = _own_rewrites(config) if config.pairs else (public.paradetox("train"), public.paradetox("tune"))
    rows, tuning_rows = split_rows(config.written, config.max_written)
    held_out = held_out_filter(config, *validation["source"], *(text for row in tuning_rows for text in texts_of(row)))

    dropped: list[Dropped] = []

    def is_kept(source: str, target: str, max_new_words: int | None = None) -> bool:
        if source in held_out or target in held_out:
            dropped.append(Dropped(source, target, HELD_OUT))
        elif not is_close(source, target, max_new_words):
            dropped.append(Dropped(source, target, LOOSE))
        else:
            return True
        return False

    published = [(row["source"], target) for row in train for target in row["references"]]
    clean = [pair for pair in published if is_kept(*pair)]
    toxic_words = mine_toxic_words(clean)
    comments = (
        each
        for path in config.comments
        if config.hold_out_public
        for each in read_comments(Path(path), public.comments)
    )
    sentences = {each.marked.text: each for comment in comments for each in comment.sentences}
    sentences = {
        text: each
        for text, each in sentences.items()
        if (is_kept(text, each.rewrite, config.max_new_words) if each.rewrite else text not in held_out)
    }
    if not config.pairs:  # where both have a rewrite of a sentence, ours follows the guide
        ours = {bare(text) for text, each in sentences.items() if each.rewrite}
        clean = [pair for pair in clean if bare(pair[0]) not in ours]
    given = select_pairs(clean, toxic_words, config.max_new_words, rng, dropped.append)
    given = [pair for pair in given if is_kept(*pair.texts)]
    if not given:
        reasons = ", ".join(f"{count} × {reason}" for reason, count in Counter(each.reason for each in dropped).items())
        raise ValueError(f"None of the {len(published)} pairs is left to train on after filtering: {reasons}.")
    rng.shuffle(given)
    given = given if config.pairs else given[: config.max_paradetox]
    rows = [row for row in rows if row.get("category") and row.get("rewrite") and is_kept(row["text"], row["rewrite"])]
    written = [pair for pair in written_pairs(rows) if is_kept(*pair.texts, config.max_new_words)]

    safe = read_columns(config.safe, [config.safe_column], config.split)[config.safe_column] if config.safe else []
    safe = [text.strip() for text in safe if text.strip() and text not in held_out]
    if config.public_safe:
        unmarked = [text for text in stable_order(public.unmarked_sentences()) if 3 <= len(bare_words(text)) <= 50]
        unmarked = [text for text in unmarked if toxic_words.isdisjoint(bare_words(text)) and text not in held_out]
        safe += unmarked[: config.public_safe]
    written = written[: config.max_written_pairs]
    corpus = Corpus(given[: config.max_pairs], written, safe, validation, held_out, dropped, list(sentences.values()))
    swapped = (pair for pair in map(swapped_pair, written + corpus.real) if pair and is_kept(*pair.texts))
    return replace(corpus, swapped=list(islice(swapped, config.swapped_pairs)))


def held_out_filter(config: DataConfig, *validation: str) -> HeldOut:
    texts = [*validation, *(text for file in config.hold_out_files for text in read_columns(file, ["text"])["text"])]
    if config.hold_out_public:
        texts += PublicData(config.data_dir).held_out_texts()
    return HeldOut(texts)


def _own_rewrites(config: DataConfig) -> tuple[Dataset, Dataset]:
    """The user's pairs grouped by source, with a tenth of the sources (at most 400) set aside for validation."""
    assert config.pairs is not None
    rewrites = defaultdict(list)
    table = read_columns(config.pairs, [config.source_column, config.target_column], config.split)
    for source, target in zip(table[config.source_column], table[config.target_column], strict=True):
        if source.strip() and target.strip():
            rewrites[source.strip()].append(target)
    if len(rewrites) < 10:
        raise ValueError(f"{config.pairs} has {len(rewrites)} sources with a rewrite; training needs at least 10.")
    if empty := len(table) - sum(map(len, rewrites.values())):
        logger.warning("Skipped %d rows of %s with an empty source or target", empty, config.pairs)
    rows = [(source, rewrites[source]) for source in stable_order(rewrites)]
    count = min(len(rows) // 10, 400)
    return rewrite_set(rows[count:]), rewrite_set(rows[:count])
