"""Exporting a network as a graph whose weights are further inputs, under their names in the components."""

import logging
import warnings
from typing import Any

import onnx_ir
import torch
from onnxscript.optimizer import optimize

from . import networks

# Sizes for the example inputs. They differ, so that none is taken for another; `k` must be `c` and `s` together.
SIZES = {"b": 3, "s": 5, "n": 11, "c": 7, "k": 12, "m": 13}


def export(network: str, settings: networks.Settings) -> bytes:
    with torch.device("meta"):
        module = getattr(networks, network)(settings)
    module.to_empty(device="cpu").eval().requires_grad_(False)
    inputs = tuple(torch.zeros([SIZES.get(n, n) for n in shape], dtype=kind) for kind, shape in module.example.values())
    shapes: Any = torch.export.ShapesCollection()
    for tensor, (_, shape) in zip(inputs, module.example.values(), strict=True):
        shapes[tensor] = {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(shape) if size in SIZES}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns of each torchvision operator that is missing
    with warnings.catch_warnings(action="ignore"):
        program = torch.export.export(module, inputs, dynamic_shapes=shapes, strict=False)
        exported: Any = torch.onnx.export(
            program, input_names=list(module.example), opset_version=21, optimize=False, verbose=False
        )
    model, graph = exported.model, exported.model.graph
    for name in module.state_dict().keys() & graph.initializers.keys():
        weight = graph.initializers.pop(name)
        weight.const_value = None
        graph.inputs.extend([weight] if weight.uses() else [])
    optimize(model)
    return _bare(onnx_ir.to_proto(model))


def _bare(model: Any) -> bytes:
    """Without the exporter's notes, which name the files of the machine that it ran on."""
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    graph.ClearField("value_info")
    for node in graph.node:
        node.ClearField("name")
    for value in (*graph.input, *graph.output):
        for size in value.type.tensor_type.shape.dim:
            size.ClearField("dim_param")
    return model.SerializeToString()
