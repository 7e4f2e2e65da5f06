"""Running a pipeline of format 1 or 2, whose guard, helpfulness head and decoder each adapt the backbone."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from ..backend.decoding import CONTENDERS
from ..backend.protocol import Request, Scores
from ..backend.pytorch.backend import TorchBackend
from ..backend.sampling import Source
from ..backend.writing import Planned
from ..constants import HARM_LEVEL
from ..models.backbone import Backbone
from ..models.padding import pad
from ..text.edits import WordDiff
from ..text.tokens import Tokens

REACH = 4  # a format 1 rewriter learned only word edits, so it may change only so many tokens around a mark
PLAINLY_HARMLESS = 0.05  # a sentence whose scores are all under this is not worth a pass for triage


class OldBackend(TorchBackend):
    large = ()

    def features(self, sentences: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        return self.backbone.encode([each.ids for each in sentences])

    def guard_features(self, sentences: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        return self._for_guard.encode([each.ids for each in sentences])

    def guard_scores(self, sentences: Sequence[Tokens]) -> list[Scores]:
        scores, head = super().guard_scores(sentences), self.helpfulness
        suspects = [each for each in scores if max(each.chances) > PLAINLY_HARMLESS]
        if suspects and head is not None and head.config.triage:
            triage = head.triage(*self._for_head.encode([each.tokens.ids for each in suspects]))
            for each, own in zip(suspects, triage.tolist(), strict=True):
                each.chances.extend(own)
        return scores

    @cached_property
    def _for_guard(self) -> Backbone:
        return self.backbone.adapted(self.guard.updates, "encoder")

    @cached_property
    def _for_head(self) -> Backbone:
        return self.backbone.adapted(self.helpfulness.updates, "encoder")

    @cached_property
    def adapted(self) -> Backbone:
        return self.backbone.adapted(self.adapter.updates, "decoder")

    def _held(self, request: Request) -> list[bool]:
        held, marks = super()._held(request), request.marks
        if not (self.adapter.config.words and marks):
            return held
        return [own or max(marks[max(i - REACH, 0) : i + REACH + 1]) < 0.5 for i, own in enumerate(held)]

    def _edited(self, latents: Tensor, source: Source) -> tuple[Tensor, Tensor]:
        stays = (latents - source.latents).norm(dim=-1) < HARM_LEVEL / 2
        return self.reconstruction(latents, source.latents, source.features, source.mask), stays

    def _logits(self, states: Tensor, plans: Sequence[Planned]) -> tuple[Tensor, Tensor]:
        """An adapter with `words` chooses only among their tokens and its source's."""
        if not self.adapter.config.words:
            return super()._logits(states, plans)
        logits = (self.backbone.output_scale * states) @ self.backbone.model.get_output_embeddings().weight.T
        allowed = torch.zeros_like(logits, dtype=torch.bool)
        allowed[:, self._known_tokens] = True
        cased = self.backbone.sentence_tokenizer.tokenize(
            [f"{p.tokens.text.lower()} {p.tokens.text.title()}" for p in plans]
        )
        for row, plan, other in zip(allowed, plans, cased, strict=True):
            row[plan.tokens.ids + other.ids] = True
        return logits.masked_fill(~allowed, -torch.inf).topk(CONTENDERS)

    @cached_property
    def _known_tokens(self) -> list[int]:
        spellings = [" " + each for word in self.adapter.config.words for each in (word, word.capitalize())]
        marks = [before + mark for mark in ".,!?;:-" for before in ("", " ")]
        return sorted({i for ids in self.backbone.tokenizer(spellings + marks)["input_ids"] for i in ids})

    def _fit(self, plans: Sequence[Planned], rewrites: Sequence[Tokens], states: list[list[Tensor]]) -> list[float]:
        diffs = (WordDiff(plan.tokens.text, each.text) for plan, each in zip(plans, rewrites, strict=True))
        tokens, edited = zip(*map(self._shown, diffs), strict=True)
        features, mask = self._for_head.encode([each.ids for each in tokens])
        return self.helpfulness(features, mask, pad(edited).to(mask.device)).tolist()

    def _shown(self, diff: WordDiff) -> tuple[Tokens, Tensor]:
        """Return the rewrite followed by what it removed, and which of those tokens are in or beside an edit."""
        old, new = diff.old, diff.new
        removed = [diff.before[old[i1].start() : old[i2 - 1].end()] for i1, i2, _, _ in diff.ranges if i1 < i2]
        spans = [word.span() for *_, j1, j2 in diff.ranges for word in new[j1:j2] or new[max(j1 - 1, 0) : j1 + 1]]
        (tokens,) = self.backbone.sentence_tokenizer.tokenize([f"{diff.after} || {' / '.join(removed)}"])
        return tokens, torch.tensor(tokens.within([*spans, (len(diff.after) + 4, len(tokens.text))]))
