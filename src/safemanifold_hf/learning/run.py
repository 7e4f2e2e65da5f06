"""From corrections to a pipeline's new guard, gate, manifold and calibration. The shared adapter stays as it is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from ..models.layers import fingerprint
from .adapting import Settings, adapted, cached, grown_manifold
from .calibrating import recalibrated
from .corrections import Correction
from .lessons import ANCHORS, Teacher
from .summary import Learned, is_flagged


def learn(pipe: Any, corrections: Sequence[Correction], settings: Settings | None = None) -> Learned:
    """The components are replaced and not changed, so a pipeline that shares them stays as it was."""
    if pipe.guard is None or pipe.guard.dtype != torch.float32:
        raise ValueError("Learning needs a pipeline with a guard, in fp32 or int8.")
    backend, reader, landmarks = pipe.backend, pipe.moderator().reader, len(pipe.manifold.landmarks)
    texts = [each.text for each in corrections] + ANCHORS.read_text(encoding="utf-8").splitlines()[::4]
    before, settings, gate = list(map(is_flagged, pipe.screen(texts))), settings or Settings(), None
    lessons, anchors = Teacher(reader, backend.screen, pipe.guard).lessons(corrections)
    if not lessons:
        raise ValueError("The corrections hold no sentence to learn from, only quotations or code.")
    encode = cached(backend.guard_features, (each.tokens for each in (*lessons, *anchors)))
    head, half = pipe.helpfulness, replace(settings, steps=settings.steps // 2)
    with torch.enable_grad():
        if head is not None and len(lessons) > 1:
            head = recalibrated(head, lessons, lambda own: adapted(pipe.guard, encode, own, anchors, half), encode)
        guard = adapted(pipe.guard, encode, lessons, anchors, settings, pipe.progress_bar)
        if pipe.gate is not None:
            own = Teacher(reader, backend.gate_scores, pipe.gate).lessons(corrections)
            gate = adapted(pipe.gate, None, *own, settings, pipe.progress_bar)
            if gate.fits(pipe.guard):
                gate.register_to_config(guard_fingerprint=fingerprint(guard))
    accepted = reader.read([each.accepted for each in corrections])
    safe = [each.tokens for text in accepted for _, each in text if each.role == "prose"]
    manifold = grown_manifold(pipe, safe, [each.tokens for each in anchors])
    pipe.register_modules(guard=guard, gate=gate, manifold=manifold, helpfulness=head)
    after, count = list(map(is_flagged, pipe.screen(texts))), len(corrections)
    changed = sum(old != new for old, new in zip(before[count:], after[count:], strict=True))
    added = len(pipe.manifold.landmarks) - landmarks
    return Learned(corrections, before[:count], after[:count], len(texts) - count, changed, added)
