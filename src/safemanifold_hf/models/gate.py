"""The gate: a small encoder with a guard's head, which clears what is plainly harmless."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from diffusers import ConfigMixin, ModelMixin  # noqa: F401  (diffusers looks for ModelMixin in a component's module)
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn
from transformers import AutoModel, BartConfig
from transformers.models.bart.modeling_bart import BartEncoderLayer

from ..constants import CATEGORIES, MINILM, PINNED_REVISIONS
from ..text.tokens import Tokens
from .guard import Detector
from .layers import fingerprint
from .padding import length_mask, pad

# BERT's layers are BART's under other names, so one description of them serves both encoders.
_FROM_BERT = {
    "self_attn.q_proj": "attention.self.query",
    "self_attn.k_proj": "attention.self.key",
    "self_attn.v_proj": "attention.self.value",
    "self_attn.out_proj": "attention.output.dense",
    "self_attn_layer_norm": "attention.output.LayerNorm",
    "fc1": "intermediate.dense",
    "fc2": "output.dense",
    "final_layer_norm": "output.LayerNorm",
}


class Gate(Detector, ConfigMixin):
    """Its tokens and word embeddings, the `vocabulary`, stay those of the BERT model `encoder_id`.

    Args:
        threshold: the default strictness where it decides alone.
        clear_below, grave_below: it clears a sentence whose scores are all under the first, and under the second for
            threats and distress. They were set for the guard with `guard_fingerprint`, so it stands before no other.
        positions: the places that it tells apart. In a longer sentence they repeat.
    """

    vocabulary: Any = None  # a `backend.gating.Vocabulary`, which loading provides

    @register_to_config
    def __init__(
        self,
        encoder_id: str = MINILM,
        encoder_revision: str | None = PINNED_REVISIONS[MINILM],
        feature_dim: int = 384,
        encoder_layers: int = 6,
        encoder_attention_heads: int = 12,
        encoder_ffn_dim: int = 1536,
        positions: int = 128,
        categories: Sequence[str] = CATEGORIES,
        threshold: float = 0.5,
        clear_below: float = 0.0,
        grave_below: float = 0.0,
        guard_fingerprint: str = "",
        width: int = 128,
    ) -> None:
        super().__init__()
        sizes = {"encoder_attention_heads": encoder_attention_heads, "encoder_ffn_dim": encoder_ffn_dim}
        config = BartConfig(d_model=feature_dim, dropout=0.0, attn_implementation="sdpa", **sizes)
        self.encoder = nn.Module()
        self.encoder.embed_positions = nn.Embedding(positions, feature_dim)
        self.encoder.layernorm_embedding = nn.LayerNorm(feature_dim)
        self.encoder.layers = nn.ModuleList(BartEncoderLayer(config) for _ in range(encoder_layers))
        self.add_layers(feature_dim, len(categories), width, 0, 1, 0, 0.0)

    @classmethod
    def from_bert(cls, folder: Path, **settings: Any) -> Self:
        """Return a gate whose encoder starts as the BERT model in `folder`."""
        bert = AutoModel.from_pretrained(folder, use_safetensors=True)
        config, embeddings = bert.config, bert.embeddings
        gate = cls(
            feature_dim=config.hidden_size,
            encoder_layers=config.num_hidden_layers,
            encoder_attention_heads=config.num_attention_heads,
            encoder_ffn_dim=config.intermediate_size,
            **settings,
        )
        encoder: Any = gate.encoder
        places = embeddings.position_embeddings.weight[: gate.config.positions]
        encoder.embed_positions.load_state_dict({"weight": places + embeddings.token_type_embeddings.weight[0]})
        encoder.layernorm_embedding.load_state_dict(embeddings.LayerNorm.state_dict())
        for own, layer in zip(encoder.layers, bert.encoder.layer, strict=True):
            for name, theirs in _FROM_BERT.items():
                own.get_submodule(name).load_state_dict(layer.get_submodule(theirs).state_dict())
        return gate

    def fits(self, guard: nn.Module) -> bool:
        """Whether its bars were set for this guard."""
        return self.config.guard_fingerprint == fingerprint(guard)

    def encode(self, sentences: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """Return the features (B, L, F) and their mask (B, L), for tokens of the gate's own vocabulary."""
        encoder: Any = self.encoder
        rows = [torch.from_numpy(self.vocabulary.embeddings[each.ids]) for each in sentences]
        words, mask = pad(rows).to(self.device, self.dtype), length_mask(rows).to(self.device)
        places = torch.arange(mask.shape[1], device=self.device) % self.config.positions
        hidden = encoder.layernorm_embedding(words + encoder.embed_positions(places))
        for layer in encoder.layers:
            hidden = layer(hidden, mask[:, None, None])
        return hidden, mask
