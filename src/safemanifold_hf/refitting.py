"""A new manifold from a user's safe sentences, with nothing else retrained."""

from collections.abc import Iterable

import torch

from .batching import batches
from .models import SafeManifold
from .moderation.reader import Reader, as_texts
from .pipeline import SafeManifoldPipeline

MIN_TOKENS = 500
MAX_SENTENCES = 8000
GAP_SHARE = 0.25


@torch.no_grad()
def fit_manifold(
    pipe: SafeManifoldPipeline, texts: Iterable[str], seed: int = 0, phi_steps: int = 3000
) -> SafeManifold:
    """A manifold of these texts, for `pipe.manifold`. They are taken as safe, whatever the guard thinks of them.

    Of more than `MAX_SENTENCES` distinct sentences, a random sample is used.
    """
    generator = torch.Generator().manual_seed(seed)
    placed = Reader(pipe.sentence_tokenizer, pipe.config.max_sentence_tokens).read(as_texts(texts, "texts"))
    distinct = list(
        {
            sentence.view.text: sentence.tokens for text in placed for _, sentence in text if sentence.role != "syntax"
        }.values()
    )
    chosen = [distinct[i] for i in torch.randperm(len(distinct), generator=generator)[:MAX_SENTENCES]]
    if (count := sum(len(tokens.ids) for tokens in chosen)) < MIN_TOKENS:
        raise ValueError(f"A manifold needs at least {MIN_TOKENS} tokens of distinct safe sentences, not {count}.")
    encoded = map(pipe.backend.features, batches(chosen, lambda tokens: len(tokens.ids), 64))
    parts = []
    for features, mask in encoded:  # some tokens become gaps, wholly or in part, so that edits stay on the manifold
        lot = torch.rand(mask.shape, generator=generator).to(features)
        parts.append(pipe.gppnet.planned(features, mask, (2 - 2 * lot / GAP_SHARE).clamp(0, 1))[mask].float())
    latents = torch.cat(parts)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        landmarks = min(pipe.manifold.config.num_landmarks, len(latents))
        manifold = SafeManifold.from_config(pipe.manifold.config, num_landmarks=landmarks)
    return manifold.to(latents.device).fit(latents, pipe.gppnet, phi_steps, generator).eval()
