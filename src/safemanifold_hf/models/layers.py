"""What several components share."""

import torch
from diffusers.models.attention import BasicTransformerBlock
from torch import Tensor, nn

from ..fingerprints import fingerprint_of


def fingerprint(model: nn.Module, cast_to: torch.dtype | None = None) -> str:
    """With `cast_to`, it is the hash that the model would have after that cast."""
    return fingerprint_of({name: each.to("cpu", cast_to).half().numpy() for name, each in model.state_dict().items()})


def weights_version(model: nn.Module) -> object:
    """Return something that changes when a weight does. One made under `torch.inference_mode()` has no version."""
    weights = (*model.parameters(), *model.buffers())
    return [(weight.data_ptr(), weight.is_inference() or weight._version) for weight in weights]


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class SlotTransformer(nn.Module):
    """Pre-LayerNorm transformer over token slots.

    Order comes from a depthwise convolution instead of a table of positions, so no length is unseen.
    """

    def __init__(
        self, width: int, layers: int, heads: int, feed_forward: int, dropout: float = 0.0, cross: bool = False
    ) -> None:
        super().__init__()
        self.conv = nn.Conv1d(width, width, kernel_size=5, padding=2, groups=width)
        self.blocks = nn.ModuleList(
            BasicTransformerBlock(
                width,
                heads,
                width // heads,
                dropout=dropout,
                cross_attention_dim=width if cross else None,
                activation_fn="gelu",
                ff_inner_dim=feed_forward,
            )
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, slots: Tensor, mask: Tensor, memory: Tensor | None = None) -> Tensor:
        """`slots` and `memory` are (B, L, width); `mask` is (B, L), true on real tokens."""
        slots = slots + self.conv((slots * mask[..., None]).mT).mT
        keys = mask[:, None].bool()
        for block in self.blocks:
            slots = block(slots, keys, encoder_hidden_states=memory, encoder_attention_mask=keys)
        return self.norm(slots)
