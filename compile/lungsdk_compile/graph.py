"""Write ONNX nodes as calls: `graph.Add(x, 1.0)` adds a node and its constant, and returns the output's name."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 18  # which every engine reads whole
IR_VERSION = 10


class Graph:
    FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}

    def __getattr__(self, operator: str) -> Callable[..., str]:
        return lambda *inputs, **attributes: self.node(operator, inputs, 1, **attributes)[0]

    def node(self, operator: str, inputs: Sequence[Any], outputs: int, **attributes: Any) -> list[str]:
        name = f"{self.prefix}{operator}_{len(self.nodes)}"
        made = [f"{name}.{number}" for number in range(outputs)]
        named = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, named, made, name, **attributes))
        return made

    def constant(self, value: Any) -> str:
        """Floats become float32, since OpenVINO and TensorRT have no float64."""
        array, name = np.asarray(value), f"{self.prefix}constant_{len(self.constants)}"
        self.constants[name] = array.astype(np.float32) if array.dtype == np.float64 else array
        return name

    def name(self, tensor: str, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [tensor], [name], f"{self.prefix}{name}"))

    def finish(self, base: onnx.ModelProto, outputs: dict[str, tuple[int, ...]]) -> onnx.ModelProto:
        """`base` and then these nodes, less all that `outputs` (name: one case's shape) do not need."""
        needed, nodes = set(outputs), []
        for node in reversed([*base.graph.node, *self.nodes]):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = [
            *base.graph.initializer,
            *(numpy_helper.from_array(value, name) for name, value in self.constants.items()),
        ]
        graph = helper.make_graph(
            nodes[::-1],
            "model",
            base.graph.input,
            [port(name, shape) for name, shape in outputs.items()],
            [constant for constant in constants if constant.name in needed],
        )
        return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])


def port(name: str, shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, Graph.FLOAT, ["batch", *shape])


def copy_of(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy
