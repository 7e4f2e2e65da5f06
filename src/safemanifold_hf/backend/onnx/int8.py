"""What stands in a module for its linear layers and its attention, when it is exported."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


class Int8Linear(nn.Module):
    """Each row (N, F) is rounded on its own scale, so that a token's result does not depend on its batch."""

    levels: Tensor
    steps: Tensor
    bias: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("levels", torch.empty(inputs, outputs, dtype=torch.int8))
        self.register_buffer("steps", torch.empty(outputs))
        self.register_buffer("bias", torch.empty(outputs))

    def forward(self, rows: Tensor) -> Tensor:
        product, scale = self.unscaled(rows)
        return product * scale + self.bias

    def unscaled(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the product without each row's scale, and those scales."""
        scale = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True)).clamp(min=1e-20) / 127
        one, middle = torch.tensor(1.0), torch.tensor(128, dtype=torch.uint8)
        rounded = symbolic("QuantizeLinear", (rows / scale, one, middle), dtype=torch.uint8, shape=rows.shape)
        given, shape = (rounded, self.levels, one, self.steps, middle), (rows.shape[0], len(self.steps))
        return symbolic("com.microsoft::MatMulIntegerToFloat", given, dtype=rows.dtype, shape=shape, version=1), scale


def in_int8(module: nn.Module) -> Any:
    for name, layer in list(module.named_modules()):
        if isinstance(layer, nn.Linear):
            module.set_submodule(name, Int8Linear(layer.in_features, layer.out_features))
    return module


class Grid:
    """Tokens run through the layers in one line (N, F), with no padding. Only attention sees rows.

    `tokens` (B, S) has the token in each slot of each row, and `slots` (N,) the slot of each token.
    """

    def __init__(self, tokens: Tensor, slots: Tensor, heads: int) -> None:
        self.tokens, self.slots, self.heads = tokens, slots, heads

    def in_rows(self, line: Tensor) -> Tensor:
        """Return (B, heads, S, F / heads)."""
        return nn.functional.embedding(self.tokens, line).unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        """Rounding magnifies last-digit differences, so attention must not notice how a batch is padded.

        Its sums are therefore all matrix products, which add in order, where a softmax would add in lanes.
        """
        logits = self.in_rows(queries) @ keys.mT * keys.shape[-1] ** -0.5 + bias
        weights = (logits - logits.amax(-1, keepdim=True)).exp()
        totals = weights @ weights.new_ones(weights.shape[-1], 2)  # a product with one column adds in another order
        rows = (weights @ values / totals[..., :1]).transpose(1, 2)
        return nn.functional.embedding(self.slots, rows.reshape(-1, queries.shape[-1]))


class GridAttention(nn.Module):
    """It has the weights of an encoder layer's attention. The layer hands it a function as its mask."""

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj = attention.q_proj, attention.k_proj, attention.v_proj
        self.out_proj = attention.out_proj

    def forward(self, hidden: Tensor, attention_mask: Attend, **_: Any) -> tuple[Tensor, None]:
        return self.out_proj(attention_mask(self.q_proj(hidden), self.k_proj(hidden), self.v_proj(hidden))), None
