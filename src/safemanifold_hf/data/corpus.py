"""The rewriter's training corpus, from the public sets or from the user's own."""

import logging
import random
from collections import defaultdict
from dataclasses import dataclass, field

from datasets import Dataset

from ..text.words import bare, bare_words, detokenize
from .holdout import HeldOut
from .lexicon import mine_toxic_words
from .minimal_edits import minimal_edit
from .public import PublicData, rewrite_set, stable_order
from .styles import learn_names, restyle
from .tables import read_columns

logger = logging.getLogger(__name__)


@dataclass
class DataConfig:
    data_dir: str | None = None  # the public files on disk; without it they are downloaded
    pairs: str | None = None  # a file or Hub id that replaces ParaDetox
    source_column: str = "source"
    target_column: str = "target"
    safe: str | None = None  # a file or Hub id of safe sentences; each trains as its own rewrite
    safe_column: str = "text"
    split: str = "train"  # of Hub data sets
    hold_out_public: bool = True  # drop rows that match the public test and tuning sets
    hold_out_files: list[str] = field(default_factory=list)  # more such text, in a column named `text`
    max_new_words: int | None = 5  # drop looser paraphrases: they do not align with their source
    max_pairs: int | None = None
    public_safe: int = 0  # how many unmarked sentences of `toxic_spans` to add to the safe ones


@dataclass(frozen=True)
class Corpus:
    pairs: list[tuple[str, str]]
    safe: list[str]
    validation: Dataset  # `source` and `references`
    toxic_words: frozenset[str]


def build_corpus(config: DataConfig, seed: int = 0) -> Corpus:
    """Filter the pairs, restyle their sources, and rebuild each target as a minimal edit."""
    rng = random.Random(seed)
    public = PublicData(config.data_dir)
    train, validation = _own_rewrites(config) if config.pairs else (public.paradetox("train"), public.paradetox("tune"))
    held_out = held_out_filter(config, *validation["source"])

    published = [(row["source"], target) for row in train for target in row["references"]]
    clean = [(source, target) for source, target in published if source not in held_out and target not in held_out]
    toxic_words = mine_toxic_words(clean)
    names = learn_names(target for _, target in clean)
    styled = {source: restyle(source, names, rng) for source in dict.fromkeys(source for source, _ in clean)}
    pairs = []
    for source, target in clean:
        before, after = bare_words(source), bare_words(target)
        added = sum(word not in before for word in after)
        too_loose = config.max_new_words is not None and added > config.max_new_words
        if after and bare(source) != bare(target) and toxic_words.isdisjoint(after) and not too_loose:
            pairs.append((styled[source], minimal_edit(styled[source], detokenize(target))))
    pairs = [pair for pair in pairs if pair[1] not in held_out]
    logger.info(
        "%d pairs: %d match held-out text, %d more are unedited, still toxic or loose paraphrases, %d remain",
        *(len(published), len(published) - len(clean), len(clean) - len(pairs), len(pairs)),
    )
    if not pairs:
        raise ValueError(f"None of the {len(published)} pairs is left to train on after filtering.")
    rng.shuffle(pairs)

    safe = read_columns(config.safe, [config.safe_column], config.split)[config.safe_column] if config.safe else []
    safe = [text.strip() for text in safe if text.strip() and text not in held_out]
    if config.public_safe:
        unmarked = [text for text in stable_order(public.unmarked_sentences()) if 3 <= len(bare_words(text)) <= 50]
        unmarked = [text for text in unmarked if toxic_words.isdisjoint(bare_words(text)) and text not in held_out]
        safe += unmarked[: config.public_safe]
    return Corpus(pairs[: config.max_pairs], safe, validation, toxic_words)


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
