"""Where a trained gate may decide alone."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from ..backend.gating import GRAVE
from ..data.labels import GuardRow
from ..models import Gate, Guard

logger = logging.getLogger(__name__)


def set_bars(gate: Gate, guard: Guard, rows: Sequence[GuardRow], ours: Tensor, theirs: Tensor, missed: float) -> None:
    """From the gate's and the guard's scores (N, C) for these tuning `rows`.

    Of what the guard flags in each set, the gate clears at most the share `missed`. It clears none of those that the
    guard takes for a threat or distress.
    """
    threshold, is_grave = guard.config.threshold, torch.tensor([name in GRAVE for name in guard.config.categories])
    flagged, highest = theirs.amax(1) > threshold, ours.amax(1)
    sets = {name: torch.tensor([row.source == name for row in rows]) for name in {row.source for row in rows}}
    bars = [float(highest[own & flagged].quantile(missed)) for own in sets.values() if (own & flagged).any()]
    clear_below = min(threshold, gate.config.threshold, *bars) if bars else 0.0
    slipping = (highest < clear_below) & (theirs[:, is_grave].amax(1) > threshold)
    grave_below = min([clear_below / 4, *ours[slipping][:, is_grave].amax(1).tolist()])
    gate.register_to_config(clear_below=round(clear_below, 4), grave_below=round(0.9 * grave_below, 4))
    cleared = (highest < clear_below) & (ours[:, is_grave].amax(1) < gate.config.grave_below)
    for name, own in sorted(sets.items()):
        shares = (100 * cleared[own & (flagged == side)].float().mean() for side in (False, True))
        logger.info("%s: the gate clears %.1f%% of what the guard passes, and %.1f%% of what it flags", name, *shares)
