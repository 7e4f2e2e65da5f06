"""The rewriter's training corpus, from the public sets or from the user's own."""

import logging
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from datasets import Dataset

from ..text.words import bare_words
from .holdout import HeldOut
from .labels import Pair
from .lexicon import mine_toxic_words
from .ordering import stable_order
from .pairs import HELD_OUT, LOOSE, Dropped, is_close, select_pairs, written_pairs
from .public import PublicData, rewrite_set
from .tables import read_columns
from .written import split_rows, texts_of

logger = logging.getLogger(__name__)


@dataclass
class DataConfig:
    data_dir: str | None = None  # the public files on disk; without it they are downloaded
    pairs: str | None = None  # a file or Hub id that replaces ParaDetox
    source_column: str = "source"
    target_column: str = "target"
    safe: str | None = None  # a file or Hub id of safe sentences; each trains as its own rewrite
    safe_column: str = "text"
    written: list[str] = field(default_factory=list)  # labelled rows: JSON Lines files, or folders of them
    max_written: int | None = None
    written_repeats: int = 1  # the times that an epoch shows a written pair
    split: str = "train"  # of Hub data sets
    hold_out_public: bool = True  # drop rows that match the public test and tuning sets
    hold_out_files: list[str] = field(default_factory=list)  # more such text, in a column named `text`
    max_new_words: int | None = 5  # drop looser paraphrases: they do not align with their source
    max_tokens: int = 128  # skip longer rows
    max_pairs: int | None = None
    public_safe: int = 0  # how many unmarked sentences of `toxic_spans` to add to the safe ones


@dataclass(frozen=True)
class Corpus:
    given: list[Pair]  # from ParaDetox, or the user's
    written: list[Pair]
    safe: list[str]
    validation: Dataset  # `source` and `references`
    held_out: HeldOut
    dropped: list[Dropped] = field(default_factory=list)

    @property
    def pairs(self) -> list[Pair]:
        return self.given + self.written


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
    given = select_pairs(clean, toxic_words, config.max_new_words, rng, dropped.append)
    given = [pair for pair in given if is_kept(*pair.texts)]
    if not given:
        reasons = ", ".join(f"{count} × {reason}" for reason, count in Counter(each.reason for each in dropped).items())
        raise ValueError(f"None of the {len(published)} pairs is left to train on after filtering: {reasons}.")
    rng.shuffle(given)
    rows = [row for row in rows if row.get("category") and row.get("rewrite") and is_kept(row["text"], row["rewrite"])]
    written = [pair for pair in written_pairs(rows) if is_kept(*pair.texts, config.max_new_words)]

    safe = read_columns(config.safe, [config.safe_column], config.split)[config.safe_column] if config.safe else []
    safe = [text.strip() for text in safe if text.strip() and text not in held_out]
    if config.public_safe:
        unmarked = [text for text in stable_order(public.unmarked_sentences()) if 3 <= len(bare_words(text)) <= 50]
        unmarked = [text for text in unmarked if toxic_words.isdisjoint(bare_words(text)) and text not in held_out]
        safe += unmarked[: config.public_safe]
    return Corpus(given[: config.max_pairs], written * config.written_repeats, safe, validation, held_out, dropped)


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
