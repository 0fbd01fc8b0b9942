"""INT8 as Q/DQ pairs in the ONNX graph: 8-bit activations and 7-bit weights."""

import logging
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from lungsdk_compile.graph import copy_of
from lungsdk_compile.layers import activations, reducible_layers
from lungsdk_compile.probe import inner_tensors
from lungsdk_compile.rounding import round_weights
from lungsdk_runtimes import Tensors

# TensorRT takes only a zero point of zero and a float bias, and wants no pair between a convolution and what follows.
SYMMETRIC = {"ActivationSymmetric": True, "QuantizeBias": False, "OpTypesToExcludeOutputQuantization": ["Conv"]}


class Quantiser:
    """Calibrates once, and then writes the graph in any of its INT8 forms."""

    def __init__(self, model: onnx.ModelProto, modules: list[str], cases: Tensors) -> None:
        self.layers = reducible_layers(model, modules)
        self._model, self._cases = model, cases
        self._rounded = round_weights(model, [nodes[0] for nodes in self.layers.values()], cases)
        nodes = [node for nodes in self.layers.values() for node in nodes]
        names = sorted({name for node in nodes for name in (*activations(node), node.output[0])})
        seen = [[(each[name].min(), each[name].max()) for name in names] for each in inner_tensors(model, names, cases)]
        self._extremes = dict(zip(names, np.array(seen).swapaxes(0, 1), strict=True))

    def graph(self, covered: float, symmetric: bool, in_float: Collection[str] = ()) -> onnx.ModelProto:
        """Ranges reach the extreme value of the `covered` share of the cases. The layers `in_float` are left alone."""
        nodes = [node for name, nodes in self.layers.items() if name not in in_float for node in nodes]
        nodes = [node for node in nodes if node.op_type == "Conv" or not symmetric]
        model = copy_of(self._model)
        overrides = self._ranges(nodes, covered, symmetric)
        weights = {node.input[1] for node in nodes if node.op_type == "Conv"}
        for tensor in (tensor for tensor in model.graph.initializer if tensor.name in weights):
            rounded, steps = self._rounded[tensor.name]
            tensor.CopyFrom(onnx.numpy_helper.from_array(rounded, tensor.name))
            grid = {"axis": 0, "zero_point": np.array(0, np.int8), "quant_type": QuantType.QInt8}
            overrides[tensor.name] = [{**grid, "scale": np.array(step)} for step in steps]
        logging.disable(logging.WARNING)  # it advises, on the root logger, a step that the export has already done
        try:
            with tempfile.TemporaryDirectory() as folder:
                source, target = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
                onnx.save(model, source)
                quantize_static(
                    source,
                    target,
                    _OneCase(self._cases),
                    per_channel=True,
                    activation_type=QuantType.QInt8 if symmetric else QuantType.QUInt8,
                    op_types_to_quantize=sorted({node.op_type for node in nodes}),
                    nodes_to_quantize=[node.name for node in nodes],
                    extra_options={"TensorQuantOverrides": overrides, **(SYMMETRIC if symmetric else {})},
                )
                return onnx.load(target)
        finally:
            logging.disable(logging.NOTSET)

    def _ranges(self, nodes: list[onnx.NodeProto], covered: float, symmetric: bool) -> dict[str, list[dict[str, Any]]]:
        """For each tensor with a range of its own. An activation's input, and a pool's output, borrow one."""
        names = {name for node in nodes for name in activations(node)}
        if not symmetric:
            names |= {node.output[0] for node in nodes}
            names -= {node.input[0] for node in nodes if node.op_type in ("Relu", "Clip")}
            names -= {node.output[0] for node in nodes if node.op_type in ("MaxPool", "Resize")}
        ranges = {}
        for name in sorted(names):
            lows, highs = self._extremes[name].T
            ranges[name] = [
                {"rmin": np.float32(np.quantile(lows, 1 - covered)), "rmax": np.float32(np.quantile(highs, covered))}
            ]
        return ranges


class _OneCase(CalibrationDataReader):
    """The quantiser insists on data, though every range is given to it."""

    def __init__(self, cases: Tensors) -> None:
        self._left: Iterator[Tensors] = iter([{name: values[:1] for name, values in cases.items()}])

    def get_next(self) -> Tensors | None:
        return next(self._left, None)
