"""Decoding and judging, on any engine that can run the decoder. Its arrays are torch's or NumPy's."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice, takewhile
from typing import Any

from ..text.tokens import Ids, SentenceTokenizer, Tokens
from .decoding import Contenders, Predict, Row, Stretch, greedy
from .protocol import Decoding, Judgement

Array = Any
Passes = Callable[[Sequence[Stretch]], Array]  # gives the states (N, F) of the new tokens, one after the other

MAX_FORKS = 32
STAYS_BELOW = 0.3  # a token with a lower edit weight is expected to be copied


@dataclass(eq=False)
class Planned:
    """A sentence's `features` (L, F), the `edited` ones that the decoder reads, and the tokens that it should keep.

    `written` has its decodings so far. An engine may keep the attention's keys and values for the features in
    `memory`, and those for the first decoding in `cache`.
    """

    tokens: Tokens
    features: Array
    edited: Array
    draft: list[int | None]
    written: list[Row] = field(default_factory=list, init=False)
    memory: Array = field(default=None, init=False)
    cache: Array = field(default=None, init=False)

    @classmethod
    def of(cls, tokens: Tokens, features: Array, edited: Array, stays: Sequence[bool]) -> "Planned":
        """Take the sentence's part of padded rows."""
        draft = [token if kept else None for token, kept in zip(tokens.ids, stays, strict=False)]
        return cls(tokens, features[: len(draft)], edited[: len(draft)], draft)


class Writer(ABC):
    """`prompt` is what the decoder is given before it writes, and `end` the token that it stops at."""

    tokenizer: SentenceTokenizer
    prompt: list[int]
    end: int

    def decode(self, plans: Sequence[Planned], beginnings: Sequence[Ids] | None = None) -> list[Decoding]:
        """A row that has not ended by twice its source's length has no text: never a cut-off one."""
        rows = list(map(self._row, plans, beginnings or [self.prompt] * len(plans)))
        predict = self._predictor(plans, rows)
        greedy(predict, rows, self.end)
        predict([])
        for plan, row in zip(plans, rows, strict=True):
            plan.written.append(row)
        return [
            Decoding(self._text(row.ids, each.tokens) if row.ids[-1] == self.end else None, row.beginnings(MAX_FORKS))
            for row, each in zip(rows, plans, strict=True)
        ]

    def judge(self, plans: Sequence[Planned], rewrites: Sequence[Tokens]) -> list[Judgement]:
        """A rewrite that is just what was decoded needs no pass. A token that is no contender counts as the last."""
        wanted, skip = [[self.prompt[0], *each.ids] for each in rewrites], len(self.prompt) - 1
        rows = [
            next((row for row in plan.written if row.ids == ids), None) or self._row(plan, ids)
            for plan, ids in zip(plans, wanted, strict=True)
        ]
        if new := [(plan, row) for plan, row in zip(plans, rows, strict=True) if row.read < len(row.ids) - 1]:
            predict = self._predictor(*zip(*new, strict=True))
            predict([Stretch(index, row.ids[:-1], row.read) for index, (_, row) in enumerate(new)])
        traces = [row.trace[skip : len(row.ids) - 1] for row in rows]
        fits = self._fit(plans, rewrites, [[state for state, _ in trace] for trace in traces])
        chances = (
            sum(dict(own).get(token, own[-1][1]) for (_, own), token in zip(trace, ids[skip + 1 :], strict=True))
            for trace, ids in zip(traces, wanted, strict=True)
        )
        return list(map(Judgement, fits, chances))

    @abstractmethod
    def _passes(self, plans: Sequence[Planned]) -> Passes:
        """Return the decoder for these plans. It is called with no stretches once a decoding has ended."""

    @abstractmethod
    def _contenders(self, states: Array, plans: Sequence[Planned]) -> list[Contenders]:
        """Return what may follow each of the `states` (N, F). The token that opens a text never does."""

    @abstractmethod
    def _fit(self, plans: Sequence[Planned], rewrites: Sequence[Tokens], states: list[list[Array]]) -> list[float]:
        """Return the helpfulness head's logits."""

    def _row(self, plan: Planned, beginning: Ids) -> Row:
        """What it shares with the plan's first decoding need not be read again, if the engine has kept that."""
        row = Row(self.prompt[:1], list(plan.draft), 2 * len(plan.draft) + 8)
        for token in beginning[1:]:
            row.accept(token)
        if plan.cache is not None:
            first = plan.written[0]
            shared = takewhile(lambda pair: pair[0] == pair[1], zip(first.ids[:-1], row.ids[:-1], strict=False))
            row.read = sum(1 for _ in shared)
            row.trace = first.trace[: row.read]
        return row

    def _predictor(self, plans: Sequence[Planned], rows: Sequence[Row]) -> Predict:
        passes = self._passes(plans)

        def predict(stretches: Sequence[Stretch]) -> list[Contenders]:
            states = passes(stretches)
            if not stretches:
                return []
            found = self._contenders(states, [plans[each.row] for each in stretches for _ in each.ids[each.start :]])
            steps = zip(states, found, strict=True)
            for row, ids, start in stretches:
                rows[row].trace[start:] = islice(steps, len(ids) - start)
            return found

        return predict

    @cached_property
    def _special(self) -> set[int]:
        return {token for token, own in self.tokenizer.backend.get_added_tokens_decoder().items() if own.special}

    def _text(self, ids: Ids, source: Tokens) -> str:
        """T5 has no token for an emoji or a brace. An unknown token gets the characters of the one that it copies."""
        unknown = self.tokenizer.backend.token_to_id("<unk>")
        kept = [each for each in ids if each == unknown or each not in self._special]
        text = self.tokenizer.backend.decode(kept, skip_special_tokens=False)
        if unknown in kept:
            copied: dict[int, str] = {}
            for old, new, size in SequenceMatcher(None, source.ids, kept, autojunk=False).get_matching_blocks():
                copied |= {new + i: source.text[slice(*source.offsets[old + i])] for i in range(size)}
            pieces = (copied.get(place, "") for place, each in enumerate(kept) if each == unknown)
            text = re.sub("<unk>", lambda _: next(pieces, ""), text)
        return text.strip()
