"""The frozen encoder's features for the training text, computed once and kept on disk."""

import hashlib
import json
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from tqdm.auto import tqdm

from ..backbone import Backbone

SHARD_SIZE = 2048
BATCH_SIZE = 64


def cached_features(texts: Iterable[str], backbone: Backbone, cache: Path) -> dict[str, Tensor]:
    """Features (L, F) in fp16 for each text. Only texts that are not in `cache` yet are encoded."""
    wanted = set(texts)
    folder = cache / _identify(backbone)
    folder.mkdir(parents=True, exist_ok=True)
    features: dict[str, Tensor] = {}
    for path in sorted(folder.glob("*.safetensors")):
        with safe_open(path, "pt") as shard:
            names = json.loads(shard.metadata()["texts"])
            if not wanted.isdisjoint(names):
                rows = shard.get_tensor("features").split(shard.get_tensor("lengths").tolist())
                features.update(zip(names, rows, strict=True))

    missing = sorted(wanted - features.keys())
    tokens = dict(zip(missing, backbone.tokenize(missing), strict=True))
    missing.sort(key=lambda text: len(tokens[text].ids))
    with tqdm(total=len(missing), desc="features", disable=not missing) as progress:
        for first in range(0, len(missing), SHARD_SIZE):
            names, chunks = missing[first : first + SHARD_SIZE], []
            for start in range(0, len(names), BATCH_SIZE):
                encoded, mask = backbone.encode([tokens[text] for text in names[start : start + BATCH_SIZE]])
                chunks.append(encoded[mask].half().cpu())
                progress.update(len(mask))
            flat, lengths = torch.cat(chunks), [len(tokens[text].ids) for text in names]
            listing = json.dumps(names)
            partial = folder / f"{hashlib.sha256(listing.encode()).hexdigest()[:16]}.partial"
            save_file({"features": flat, "lengths": torch.tensor(lengths)}, partial, {"texts": listing})
            partial.rename(partial.with_suffix(".safetensors"))
            features.update(zip(names, flat.split(lengths), strict=True))
    return features


def _identify(backbone: Backbone) -> str:
    """A hash of the start of every encoder weight."""
    encoder = backbone.model.get_encoder()
    sample = torch.cat([weight.flatten()[:256].float() for weight in chain(encoder.parameters(), encoder.buffers())])
    return hashlib.sha256(sample.cpu().numpy().tobytes()).hexdigest()[:16]
