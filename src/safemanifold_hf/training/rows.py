"""The rows that the stages train on, each set made when it is first needed."""

import json
import logging
import random
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from ..data.augmentation import ENDINGS, with_ending
from ..data.comments import LabelledSentence, real_comments
from ..data.corpus import build_corpus, is_for_calibration
from ..data.guard_corpus import GuardCorpus, build_guard_corpus, from_written, real_passages
from ..data.judged import Judged, read_judged, spoilt_copies
from ..data.labels import GuardRow, Marked, Pair
from ..data.ordering import stable_order
from ..data.pairs import Dropped
from ..data.public import PublicData
from ..data.written import read_rows
from ..text.tokens import SentenceTokenizer
from .config import AdapterConfig, DetectorConfig, TrainConfig

logger = logging.getLogger(__name__)


class Rows:
    def __init__(self, config: TrainConfig, tokenizer: SentenceTokenizer) -> None:
        self.config, self.tokenizer = config, tokenizer
        self.corpus = build_corpus(config.data, config.seed)

    @cached_property
    def pairs(self) -> list[Pair]:
        """Those that are within `max_tokens`."""
        pairs = list(filter(self._fits, self.corpus.pairs))
        if not pairs:
            raise ValueError(f"All the pairs are over the limit of {self.config.data.max_tokens} tokens.")
        return pairs

    @cached_property
    def validation(self) -> list[Pair]:
        """Real sentences that were set aside, or else the tuning part of the given pairs."""
        aside = [each for each in self.corpus.sentences if each.rewrite and is_for_calibration(each.marked.text)]
        pairs = [Pair(each.marked, each.rewrite or "", each.label) for each in aside]
        pairs = pairs or [Pair(Marked(row["source"]), row["references"][0]) for row in self.corpus.validation]
        known = {each.source for each in read_judged(self.config.data.judged, (pair.source.text for pair in pairs))}
        return sorted(pairs, key=lambda pair: pair.source.text not in known)[: self.config.validation_rows]

    @cached_property
    def judged(self) -> list[Judged]:
        """The labelled candidates for the pairs, and spoilt rewrites for some of those that have none."""
        judged = list(read_judged(self.config.data.judged, (p.source.text for p in (*self.pairs, *self.validation))))
        others = {pair.source.text: pair for pair in self.pairs}
        texts = stable_order(others.keys() - {each.source for each in judged})[: self.config.adapter.spoilt]
        return [*judged, *spoilt_copies([others[text] for text in texts], self.config.seed)]

    @cached_property
    def guard(self) -> GuardCorpus:
        """It is empty without written rows."""
        if not self.config.data.written:
            return GuardCorpus([], [])
        return build_guard_corpus(self.config.guard.data, self.config.data, self.corpus, self.config.seed)

    def with_mined(self, config: AdapterConfig | DetectorConfig) -> GuardCorpus:
        """Return what a stage detects harm in: a sample of the guard's rows, and the mined ones."""
        rows, rng = (
            (self.unpaired if isinstance(config, AdapterConfig) else self.guard).train,
            random.Random(self.config.seed),
        )
        train = rng.sample(rows, min(config.replay or len(rows), len(rows)))
        return replace(self.guard, train=train + self.mined * config.mined_repeats)

    @cached_property
    def mined(self) -> list[GuardRow]:
        rows = (row for path in self.config.guard.mined for row in read_rows(Path(path)))
        passages = real_passages(self.config.guard.data, self.config.data, self.corpus.held_out)
        written, rng = list(from_written(rows, self.corpus.held_out, self.config.seed)), random.Random(self.config.seed)
        chosen = [(row, rng.choice(ENDINGS)) for row in written if rng.random() < self.config.guard.other_endings]
        varied = [replace(row, forms=tuple(with_ending(form, ending) for form in row.forms)) for row, ending in chosen]
        return [*written, *varied, *islice(passages, self.config.guard.passages)]

    @cached_property
    def unpaired(self) -> GuardCorpus:
        """The guard's rows without those that are the source of a pair."""
        sources = {pair.source.text.lower() for pair in self.pairs}
        return replace(self.guard, train=[row for row in self.guard.train if row.forms[0].text.lower() not in sources])

    @cached_property
    def for_calibration(self) -> tuple[list[LabelledSentence], list[LabelledSentence]]:
        """The sentences of the tuning comments, and the uncivil ones that were set aside from training."""
        comments = (
            real_comments(PublicData(self.config.data.data_dir).comments, "tune") if self.corpus.sentences else []
        )
        aside = [
            each for each in self.corpus.sentences if each.action != "keep" and is_for_calibration(each.marked.text)
        ]
        return [each for comment in comments for each in comment.sentences], aside

    def write_dropped(self, path: Path) -> None:
        too_long = [Dropped(*pair.texts, "is over max_tokens") for pair in self.corpus.pairs if not self._fits(pair)]
        dropped = dict.fromkeys([*self.corpus.dropped, *too_long])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(each._asdict()) + "\n" for each in dropped), encoding="utf-8")
        logger.info("Dropped %d pairs. %s has each, with its reason", len(dropped), path)

    def _fits(self, pair: Pair) -> bool:
        return all(len(each.ids) <= self.config.data.max_tokens for each in self.tokenizer.tokenize(pair.texts))
