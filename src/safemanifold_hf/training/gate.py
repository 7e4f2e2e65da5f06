"""Distilling a guard into its gate. The guard's own scores are the only labels."""

import logging
import random
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..batching import batches
from ..engine.encoder import by_length, inputs
from ..models import Gate
from ..models.layers import fingerprint
from ..moderation.reader import Reader
from ..pipeline import SafeManifoldPipeline

logger = logging.getLogger(__name__)

SIZES = ("feature_dim", "categories", "threshold", "width", "num_layers", "num_heads", "feed_forward_dim", "dropout")


class Batch(NamedTuple):
    """Sentences of one length: their `features` at the gate, and the guard's `scores`."""

    features: Tensor
    scores: Tensor


def fit_gate(
    pipe: SafeManifoldPipeline,
    texts: Sequence[str],
    tuning: Mapping[str, Sequence[str]],
    depth: int = 2,
    epochs: int = 3,
    max_missed: float = 0.01,
    seed: int = 0,
) -> Gate:
    """Of what the guard flags in each `tuning` set, the gate clears at most the share `max_missed`."""
    if pipe.guard is None or pipe.language_model.engines is None:
        raise ValueError("A gate needs a pipeline with a guard and a BART backbone, in int8.")
    if not 0 <= depth < pipe.backbone.config.encoder_layers:
        raise ValueError(f"The gate's depth must be under the encoder's {pipe.backbone.config.encoder_layers} layers.")
    torch.manual_seed(seed)
    guard = pipe.guard
    gate = Gate(**{name: guard.config[name] for name in SIZES}, depth=depth, guard_fingerprint=fingerprint(guard))
    gate.load_state_dict(guard.state_dict(), strict=False)
    train, tuned = _read(pipe, gate, texts), {name: _read(pipe, gate, own) for name, own in tuning.items()}
    sample = torch.cat([each.features.flatten(0, 1) for each in train[:: len(train) // 50 + 1]]).float()
    gate.feature_mean, gate.feature_std = sample.mean(0), sample.std(0).clamp(min=1e-3)
    _train(gate, train, epochs, random.Random(seed))
    gate.eval().half().float()  # as it is stored
    with torch.no_grad():
        estimates = {name: torch.cat([_score(gate, each).amax(1) for each in own]) for name, own in tuned.items()}
    flagged = {name: torch.cat([b.scores.amax(1) > guard.config.threshold for b in own]) for name, own in tuned.items()}
    bars = [float(estimates[name][own].quantile(max_missed)) for name, own in flagged.items() if own.any()]
    gate.register_to_config(clear_below=min([guard.config.threshold, *bars]) if bars else 0.0)
    for name, own in flagged.items():
        cleared = (estimates[name] < gate.config.clear_below).float()
        shares = (100 * cleared[part].mean() for part in (~own, own))
        logger.info("%s: the gate clears %.1f%% of what the guard passes, and %.1f%% of what it flags", name, *shares)
    return gate


def _read(pipe: SafeManifoldPipeline, gate: Gate, texts: Sequence[str]) -> list[Batch]:
    backbone, limit = pipe.language_model, pipe.config.max_sentence_tokens
    assert backbone.engines is not None
    engine = backbone.engines.guard(backbone.model, pipe.guard, gate)
    read = (each.tokens.ids for each in map(Reader(backbone.sentence_tokenizer, limit).whole, dict.fromkeys(texts)))
    made = []
    for batch in batches((ids for ids in read if len(ids) <= limit), len, 48):
        for _, ids in by_length(batch):
            hidden = engine.first(**inputs(engine.stack, ids))[0]
            made.append(Batch(torch.from_numpy(hidden).half(), torch.from_numpy(engine.rest(hidden=hidden)[0])))
    return made


def _score(gate: Gate, batch: Batch) -> Tensor:
    return gate.score(batch.features.float(), torch.ones(batch.features.shape[:2], dtype=torch.bool))[0]


def _train(gate: Gate, train: list[Batch], epochs: int, rng: random.Random) -> None:
    """The highest score decides, so it has a loss of its own."""
    optimizer = torch.optim.AdamW(gate.train().parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 7e-4, total_steps=epochs * len(train), pct_start=0.1)
    for batch in (each for _ in range(epochs) for each in rng.sample(train, len(train))):
        estimates, loss = _score(gate, batch), functional.binary_cross_entropy
        (3 * loss(estimates, batch.scores) + loss(estimates.amax(1), batch.scores.amax(1))).backward()
        torch.nn.utils.clip_grad_norm_(gate.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
