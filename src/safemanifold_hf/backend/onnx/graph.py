"""Building an ONNX graph, a layer at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper

Weights = Callable[[str], np.ndarray]  # by name, in fp32
Run = Callable[..., list[np.ndarray]]  # takes a graph's inputs by name

# Without VNNI instructions, two products are added in 16 bits: 2 × 255 × 63 fits, and 2 × 255 × 127 does not.
WEIGHT_LEVELS = 63
FUSED = ("FusedMatMul", "MatMulIntegerToFloat", "MultiHeadAttention")  # ONNX Runtime's own operators


def within(weights: Weights, prefix: str) -> Weights:
    return lambda name: weights(f"{prefix}.{name}")


@cache
def _share_memory() -> None:
    """Or each graph would keep the memory of its largest batch."""
    cpu = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(cpu, ort.OrtArenaCfg({"arena_extend_strategy": 1}))


class Graph:
    """A value is known by its name. Where an operator is given an array instead, that becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.constants: dict[str, np.ndarray] = {}

    def input(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def __call__(self, operator: str, *inputs: str | np.ndarray | Sequence[int], **attributes: Any) -> str:
        return self.several(operator, 1, *inputs, **attributes)[0]

    def several(self, operator: str, count: int, *inputs: Any, **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [f"{operator}_{len(self.nodes)}_{index}" for index in range(count)]
        domain = "com.microsoft" if operator in FUSED else ""
        self.nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs

    def linear(self, rows: str, layer: Weights, bias: bool = True) -> str:
        product = self("MatMul", rows, layer("weight").T)
        return self("Add", product, layer("bias")) if bias else product

    def norm(self, rows: str, layer: Weights) -> str:
        return self("LayerNormalization", rows, layer("weight"), layer("bias"))

    def rounded(self, rows: str) -> tuple[str, str]:
        """Each row (N, F) has its own scale, so that a token's result does not depend on the others in its batch."""
        largest = self("Max", self("ReduceMax", rows, [-1]), self("Neg", self("ReduceMin", rows, [-1])))
        scale = self("Max", self("Div", largest, np.array(127, "f")), np.array(1e-20, "f"))
        return self("QuantizeLinear", self("Div", rows, scale), np.array(1, "f"), np.array(128, "B")), scale

    def int8_product(self, rows: str, weight: np.ndarray) -> str:
        """Rounded `rows`, without their scales, times the transpose of `weight`."""
        steps = np.maximum(np.maximum(weight.max(1), -weight.min(1)), 1e-20) / WEIGHT_LEVELS
        levels = np.empty(weight.shape[::-1], np.int8)
        for first in range(0, len(weight), 256):  # in parts that stay in the CPU's cache
            part = slice(first, first + 256)
            levels[:, part] = np.rint(weight[part] / steps[part, None]).astype(np.int8).T
        return self("MatMulIntegerToFloat", rows, levels, np.array(1, "f"), steps, np.array(128, "B"))

    def int8_linear(self, rounded: tuple[str, str], layer: Weights) -> str:
        return self("Add", self("Mul", self.int8_product(rounded[0], layer("weight")), rounded[1]), layer("bias"))

    def build(self, outputs: Sequence[str], threads: int) -> Run:
        """The graph is spent afterwards: ONNX Runtime has its own copy of the constants."""
        large = {name: self.constants.pop(name) for name, each in list(self.constants.items()) if each.ndim > 1}
        graph = helper.make_graph(
            self.nodes,
            "safemanifold",
            self.inputs,
            list(map(helper.make_empty_tensor_value_info, outputs)),
            [*(_inline(*each) for each in self.constants.items()), *(_external(*each) for each in large.items())],
        )
        versions = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, ir_version=10, opset_imports=versions)
        session = ort.InferenceSession(model.SerializeToString(), _options(large, threads), ["CPUExecutionProvider"])
        return lambda **inputs: session.run(None, inputs)

    def _constant(self, value: np.ndarray | Sequence[int]) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants[name] = np.asarray(value, None if isinstance(value, np.ndarray) else np.int64, order="C")
        return name


def _inline(name: str, value: np.ndarray) -> TensorProto:
    return helper.make_tensor(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape, value.tobytes(), True)


def _external(name: str, value: np.ndarray) -> TensorProto:
    kind = helper.np_dtype_to_tensor_dtype(value.dtype)
    tensor = TensorProto(name=name, data_type=kind, dims=value.shape, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="memory")
    return tensor


def _options(constants: Mapping[str, np.ndarray], threads: int) -> ort.SessionOptions:
    _share_memory()
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.enable_mem_pattern = threads, False
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or idle graphs take the cores
    options.add_external_initializers(list(constants), list(map(ort.OrtValue.ortvalue_from_numpy, constants.values())))
    return options
