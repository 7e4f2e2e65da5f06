"""Low-rank updates to the frozen decoder, stored apart from it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self

from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

# Cross-attention and the feed-forward output, as BART and T5 name them.
ADAPTED_LAYERS = (".encoder_attn.", ".fc2", ".EncDecAttention.", ".wo")

_updates: ContextVar[dict[nn.Module, nn.Module] | None] = ContextVar("updates", default=None)


def _add_update(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    updates = _updates.get()
    return output + updates[layer](inputs[0]) if updates and layer in updates else output


class DecoderAdapter(ModelMixin, ConfigMixin):
    """LoRA for the decoder's linear `layers`, each given as its name, input width and output width."""

    @register_to_config
    def __init__(self, layers: Sequence[tuple[str, int, int]] = (), rank: int = 16) -> None:
        super().__init__()
        self.updates = nn.ModuleList()
        for _, inputs, outputs in layers:
            up = nn.Linear(rank, outputs, bias=False)
            nn.init.zeros_(up.weight)
            self.updates.append(nn.Sequential(nn.Linear(inputs, rank, bias=False), up))

    @classmethod
    def for_decoder(cls, decoder: nn.Module, rank: int = 16) -> Self:
        layers = [
            (name, layer.in_features, layer.out_features)
            for name, layer in decoder.named_modules()
            if isinstance(layer, nn.Linear) and any(part in name for part in ADAPTED_LAYERS)
        ]
        if not layers:
            raise ValueError(f"{type(decoder).__name__} has no layer to adapt. The backbone must be a BART or a T5.")
        return cls(layers=layers, rank=rank)

    @contextmanager
    def applied_to(self, decoder: nn.Module) -> Iterator[None]:
        """Adapt `decoder` in this thread only. Its weights stay as they are, so pipelines can share a backbone."""
        layers = [decoder.get_submodule(name) for name, _, _ in self.config.layers]
        for layer in layers:
            if _add_update not in layer._forward_hooks.values():
                layer.register_forward_hook(_add_update)
        token = _updates.set(dict(zip(layers, self.updates, strict=True)))
        try:
            yield
        finally:
            _updates.reset(token)
