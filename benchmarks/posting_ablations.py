"""The bundled pipeline without one of its parts, for `posting.py`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np

from safemanifold_hf import SafeManifoldOutput, SafeManifoldPipeline
from safemanifold_hf.backend.onnx.passes import pad
from safemanifold_hf.backend.protocol import Request
from safemanifold_hf.backend.writing import Planned
from safemanifold_hf.moderation.confidence import Standards
from safemanifold_hf.moderation.search import Search


class Remembering:
    """A backend that works nothing out twice. No result depends on its batch, so the ablations can share them."""

    def __init__(self, backend: Any) -> None:
        self.backend, self.categories = backend, backend.categories
        self.known: dict[object, Any] = {}

    def screen(self, sentences: Sequence[Any], gated: Any = ()) -> list[Any]:
        keys = [(each.text, *gated) for each in sentences]
        found = self._once(keys, lambda own: self.backend.screen(own, gated), sentences)
        return [each._replace(chances=list(each.chances)) for each in found]

    def plan(self, requests: Sequence[Request], options: Any) -> list[Planned]:
        return self._once(list(map(repr, requests)), lambda own: self.backend.plan(own, options), requests)

    def decode(self, plans: Sequence[Planned], beginnings: Sequence[Any] | None = None) -> list[Any]:
        beginnings = beginnings or [self.backend.prompt] * len(plans)
        return self._once(
            list(zip(map(id, plans), map(tuple, beginnings), strict=True)), self.backend.decode, plans, beginnings
        )

    def judge(self, plans: Sequence[Planned], rewrites: Sequence[Any]) -> list[Any]:
        keys = [(id(plan), each.text) for plan, each in zip(plans, rewrites, strict=True)]
        return self._once(keys, self.backend.judge, plans, rewrites)

    def _once(self, keys: Sequence[object], work: Callable[..., list[Any]], *columns: Sequence[Any]) -> list[Any]:
        if new := {key: row for row, key in enumerate(keys) if key not in self.known}:
            self.known |= zip(new, work(*([column[row] for row in new.values()] for column in columns)), strict=True)
        return [self.known[key] for key in keys]


class TagPlanner(Remembering):
    """The guard's marks are the edit weights, with no GPPNet, denoiser, projection or g."""

    def plan(self, requests: Sequence[Request], options: Any) -> list[Planned]:
        engine, tokens = self.backend.engine, [each.tokens for each in requests]
        weights = [np.array(r.marks, "f") * ~np.array(r.tokens.within(r.protected)) for r in requests]
        plans = engine.planned(tokens, engine.features(tokens)[0], pad(weights))
        self.known[object()] = plans  # their ids are keys, so they must stay alive
        return plans


def ablated(texts: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    pipe = SafeManifoldPipeline.from_pretrained()
    full = replace(pipe.moderator(), backend=(shared := Remembering(pipe.backend)))
    tags, standards = TagPlanner(pipe.backend), full.standards
    tags.known = shared.known

    def results(**changes: Any) -> list[dict[str, Any]]:
        moderator = replace(full, **changes)
        output = SafeManifoldOutput.of(texts, moderator.finish(moderator.plan(moderator.reader.read(texts))))
        return [{"text": a, "rewrite": b, "status": c} for a, b, c in zip(texts, *output.to_tuple()[:2], strict=True)]

    no_head = Standards(drop_threshold=standards.drop_threshold, block_threshold=standards.block_threshold)
    found = {
        "The guard's marks as the plan": results(backend=tags),
        "No triage": results(standards=replace(standards, drop_threshold=9, block_threshold=9)),
        "No helpfulness head": results(standards=no_head),
    }
    with patch.object(Search, "_passes", lambda *_: True):
        return found | {"No second reading by the guard": results()}
