"""Where a trained gate may decide alone."""

import logging
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..backend.gating import GRAVE
from ..data.labels import GuardRow
from ..models import Gate, Guard

logger = logging.getLogger(__name__)


def set_bars(
    gate: Gate, guard: Guard, rows: Sequence[GuardRow], ours: Tensor, theirs: Tensor, missed: Mapping[str, float]
) -> None:
    """From the gate's and the guard's scores (N, C) for these tuning `rows`.

    Of the harm that the guard catches in each set, the gate clears at most that set's share in `missed`. Of what the
    guard takes for a threat or distress, it clears at most the share `grave`.
    """
    threshold, is_grave = guard.config.threshold, torch.tensor([name in GRAVE for name in guard.config.categories])
    flagged, highest = (
        (theirs.amax(1) > threshold) & torch.tensor([bool(row.label.any_of) for row in rows]),
        ours.amax(1),
    )
    sets = {name: torch.tensor([row.source == name for row in rows]) for name in {row.source for row in rows}}
    shares = [(own & flagged, missed.get(name, 0.0)) for name, own in sets.items() if (own & flagged).any()]
    bars = [float(highest[own].quantile(share)) for own, share in shares]
    clear_below = min(threshold, gate.config.threshold, *bars) if bars else 0.0
    grave = flagged & (theirs[:, is_grave].amax(1) > threshold)
    slipping = sorted(ours[grave & (highest < clear_below)][:, is_grave].amax(1).tolist())
    grave_below = min([clear_below / 4, *slipping[int(missed["grave"] * grave.sum()) :]])
    gate.register_to_config(clear_below=round(clear_below, 4), grave_below=round(0.9 * grave_below, 4))
    cleared = (highest < clear_below) & (ours[:, is_grave].amax(1) < gate.config.grave_below)
    for name, own in sorted(sets.items()):
        parts = (100 * cleared[own & (flagged == side)].float().mean() for side in (False, True))
        logger.info("%s: the gate clears %.1f%% of the rest, and %.1f%% of what the guard catches", name, *parts)
