"""INT8 as Q/DQ pairs in the ONNX graph: 8-bit activations with searched ranges, and 7-bit weights."""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from lungsdk.run import each_case
from lungsdk_compile.probe import inner_tensors
from lungsdk_compile.rounding import round_weights
from lungsdk_runtimes import Tensors, open_session

QUANTISED_OPERATORS = ("Conv", "Relu", "Clip", "Add", "MaxPool", "Resize", "Concat")
# Each candidate range covers the extreme of this share of the cases. Lesions are the extremes, so percentiles
# over all values, which are mostly background, would clip exactly what matters.
COVERED_SHARES = (1.0, 0.9, 0.7, 0.5, 0.25)


def quantise(model: onnx.ModelProto, modules: list[str], cases: Tensors) -> onnx.ModelProto:
    """The graph with the layers of `modules` in INT8. The ranges that drift least on `cases` win."""
    rounded = onnx.ModelProto()
    rounded.CopyFrom(model)
    nodes = _nodes_in(rounded, modules)
    steps = round_weights(rounded, [node for node in nodes if node.op_type == "Conv"], cases)
    extremes = _extremes(rounded, nodes, cases)
    reference = _scores(model, cases)
    candidates = (_with_ranges(rounded, nodes, steps, extremes, share, cases) for share in COVERED_SHARES)
    return min(candidates, key=lambda candidate: np.square(_scores(candidate, cases) - reference).mean())


def _nodes_in(model: onnx.ModelProto, modules: list[str]) -> list[onnx.NodeProto]:
    """The modules' own layers, and the sums that join them."""
    prefixes = tuple(module + end for module in modules for end in "./")
    nodes: list[onnx.NodeProto] = []
    made: set[str] = set()
    for node in model.graph.node:
        if node.op_type in QUANTISED_OPERATORS and (
            node.name.startswith(prefixes) or (node.op_type in ("Add", "Concat") and made.issuperset(node.input))
        ):
            nodes.append(node)
            made.update(node.output)
    return nodes


def _extremes(model: onnx.ModelProto, nodes: list[onnx.NodeProto], cases: Tensors) -> dict[str, np.ndarray]:
    """For each tensor that has a range of its own, every case's (lowest, highest) value."""
    rectified = {node.input[0] for node in nodes if node.op_type in ("Relu", "Clip")}
    names = [
        node.output[0]
        for node in nodes
        if node.op_type not in ("MaxPool", "Resize") and node.output[0] not in rectified
    ]
    names += sorted({node.input[0] for node in nodes} - {node.output[0] for node in nodes})
    seen = [
        [(tensors[name].min(), tensors[name].max()) for name in names] for tensors in inner_tensors(model, names, cases)
    ]
    return dict(zip(names, np.array(seen).swapaxes(0, 1), strict=True))


def _with_ranges(
    model: onnx.ModelProto,
    nodes: list[onnx.NodeProto],
    steps: dict[str, np.ndarray],
    extremes: dict[str, np.ndarray],
    share: float,
    cases: Tensors,
) -> onnx.ModelProto:
    overrides = {
        name: [
            {"axis": 0, "scale": np.array(step), "zero_point": np.array(0, np.int8), "quant_type": QuantType.QInt8}
            for step in channel_steps
        ]
        for name, channel_steps in steps.items()
    }
    for name, values in extremes.items():
        low, high = np.quantile(values[:, 0], 1 - share), np.quantile(values[:, 1], share)
        overrides[name] = [{"rmin": np.float32(low), "rmax": np.float32(high)}]
    logging.disable(logging.WARNING)  # it advises, on the root logger, a step that the export has already done
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
            onnx.save(model, source)
            quantize_static(
                source,
                target,
                _OneCase(cases),
                per_channel=True,
                activation_type=QuantType.QUInt8,
                op_types_to_quantize=QUANTISED_OPERATORS,
                nodes_to_quantize=[node.name for node in nodes],
                extra_options={"TensorQuantOverrides": overrides},
            )
            return onnx.load(target)
    finally:
        logging.disable(logging.NOTSET)


class _OneCase(CalibrationDataReader):
    """The quantiser insists on data, though every range is given to it."""

    def __init__(self, cases: Tensors) -> None:
        self._left: Iterator[Tensors] = iter([{name: values[:1] for name, values in cases.items()}])

    def get_next(self) -> Tensors | None:
        return next(self._left, None)


def _scores(model: onnx.ModelProto, cases: Tensors) -> np.ndarray:
    return each_case(open_session("onnxruntime", model.SerializeToString()), cases)["score"]
