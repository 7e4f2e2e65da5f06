"""From corrections to a pipeline's new guard and manifold."""

from collections.abc import Sequence
from typing import Any

import torch

from ..backbone import Backbone
from .adapting import Settings, adapted_guard, grown_manifold
from .corrections import Correction
from .lessons import ANCHORS, Teacher
from .summary import Learned, is_flagged


def learn(pipe: Any, corrections: Sequence[Correction], settings: Settings | None = None) -> Learned:
    """The components are replaced and not changed, so a pipeline that shares them stays as it was."""
    if pipe.guard is None or pipe.guard.dtype != torch.float32:
        raise ValueError("Learning needs a pipeline with a guard, in fp32 or int8.")
    backbone, reader, landmarks = pipe.language_model, pipe.moderator().reader, len(pipe.manifold.landmarks)
    texts = [each.text for each in corrections] + ANCHORS.read_text(encoding="utf-8").splitlines()[::4]
    before = list(map(is_flagged, pipe.screen(texts)))
    with torch.no_grad():
        teacher = Teacher(reader, backbone.scorer(pipe.guard, pipe.gate), pipe.guard.config.threshold)
        lessons, anchors = teacher.lessons(corrections)
    if not lessons:
        raise ValueError("The corrections hold no sentence to learn from, only quotations or code.")
    with torch.enable_grad():
        exact = Backbone(pipe.backbone, pipe.tokenizer)
        guard = adapted_guard(pipe.guard, exact, lessons, anchors, settings or Settings(), pipe.progress_bar)
    accepted = reader.read([each.accepted for each in corrections])
    safe = [each.tokens for text in accepted for _, each in text if each.role == "prose"]
    manifold = grown_manifold(pipe.manifold, pipe.gppnet, backbone, safe, [each.tokens for each in anchors])
    pipe.register_modules(guard=guard, gate=None, manifold=manifold)
    after, count = list(map(is_flagged, pipe.screen(texts))), len(corrections)
    changed = sum(old != new for old, new in zip(before[count:], after[count:], strict=True))
    added = len(pipe.manifold.landmarks) - landmarks
    return Learned(corrections, before[:count], after[:count], len(texts) - count, changed, added)
