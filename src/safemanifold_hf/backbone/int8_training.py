"""Frozen linear layers in int8 with gradients, which the engine lacks. It is fast on a CPU with VNNI instructions."""

import copy
import warnings
from collections.abc import Collection
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

Module = TypeVar("Module", bound=nn.Module)


def int8_is_fast(device: torch.device) -> bool:
    return device.type == "cpu" and cpu_has("avx512_vnni") and int8_is_available() and _kernel_is_exact()


def cpu_has(instructions: str) -> bool:
    """Whether the CPU has these AVX-512 instructions, and `ATEN_CPU_CAPABILITY` has not turned them off."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and bool(torch.cpu.get_capabilities().get(instructions))


def int8_is_available() -> bool:
    """The product is a private call of PyTorch's, which a release may drop."""
    if not hasattr(torch, "_int_mm"):
        _warn_of_fp32()
    return hasattr(torch, "_int_mm")


@cache
def _warn_of_fp32() -> None:
    warnings.warn(f"PyTorch {torch.__version__} has no torch._int_mm, so SafeManifold trains in fp32.", stacklevel=1)


@cache
def _kernel_is_exact() -> bool:
    """Where `ONEDNN_MAX_CPU_ISA` turns VNNI off, oneDNN adds pairs of products in 16 bits, and large ones saturate."""
    largest = torch.full((64, 64), 127, dtype=torch.int8, device="cpu")
    return bool((torch._int_mm(largest, largest) == 64 * 127**2).all())


def _rounded(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each row has its own scale, so that a token's result does not depend on the others in its batch."""
    scale = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp_(min=1e-20) / 127
    return (rows / scale).round_().to(torch.int8), scale


def _product(rows: Tensor, weight: Tensor) -> Tensor:
    rounded, scale = _rounded(rows)
    exact = torch._int_mm(rounded, weight) if _kernel_is_exact() else rounded.double() @ weight.double()
    return exact.float().mul_(scale)


class _Int8Product(torch.autograd.Function):
    """Gradients pass straight through the rounding, and are themselves multiplied in int8."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, layer: "Int8Linear") -> Tensor:
        ctx.layer = layer
        return layer.product(rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _product(gradient * ctx.layer.scale, ctx.layer.weight), None


class Int8Linear(nn.Module):
    weight: Tensor
    scale: Tensor
    bias: Tensor

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.in_features, self.out_features = layer.in_features, layer.out_features
        weight, scale = _rounded(layer.weight.detach().float())
        bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias.detach().float()
        for name, tensor in (("weight", weight), ("scale", scale[:, 0]), ("bias", bias)):
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2).float()
        outputs = _Int8Product.apply(rows, self) if rows.requires_grad else self.product(rows)
        return outputs.view(*inputs.shape[:-1], -1)

    def product(self, rows: Tensor) -> Tensor:
        return _product(rows, self.weight.T).mul_(self.scale).add_(self.bias)


def int8_copy(module: Module, keep: Collection[nn.Module] = ()) -> Module:
    """A copy of `module` with int8 linear layers, except those to `keep`. It shares all other weights."""
    shared: dict[int, Any] = {id(tensor): tensor for tensor in (*module.parameters(), *module.buffers())}
    layers = [layer for layer in module.modules() if isinstance(layer, nn.Linear) and layer not in keep]
    return copy.deepcopy(module, shared | {id(layer): Int8Linear(layer) for layer in layers})
