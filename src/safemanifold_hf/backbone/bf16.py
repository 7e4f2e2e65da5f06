"""Frozen linear layers in bf16, for training. Autocast alone would convert their weights again at every step."""

import copy
from collections.abc import Collection
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

Module = TypeVar("Module", bound=nn.Module)


class Bf16Linear(nn.Module):
    weight: Tensor
    bias: Tensor | None

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.out_features = layer.out_features
        self.register_buffer("weight", layer.weight.detach().bfloat16(), persistent=False)
        self.register_buffer("bias", None if layer.bias is None else layer.bias.detach().bfloat16(), persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = functional.linear(inputs.bfloat16(), self.weight, self.bias)
        return outputs if torch.is_autocast_enabled(inputs.device.type) else outputs.float()


def bf16_copy(module: Module, keep: Collection[nn.Module]) -> Module:
    """A copy of `module` with bf16 linear layers, except those to `keep`. It shares all other weights."""
    shared: dict[int, Any] = {id(tensor): tensor for tensor in (*module.parameters(), *module.buffers())}
    layers = [layer for layer in module.modules() if isinstance(layer, nn.Linear) and layer not in keep]
    return copy.deepcopy(module, shared | {id(layer): Bf16Linear(layer) for layer in layers})
