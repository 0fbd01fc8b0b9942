"""What the compiler starts from, and reading that from a run."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import onnx

from lungsdk.bundle import FIRST
from lungsdk.bundle.manifest import ModelInfo
from lungsdk.core.errors import DataError
from lungsdk_compile import run
from lungsdk_runtimes import Tensors, open_session


@dataclass(frozen=True, kw_only=True)
class Source:
    graph: onnx.ModelProto  # FP32
    reference: Tensors  # the trained model's own outputs for `validation`, which every artifact is compared with
    model: ModelInfo
    quantised: list[str]  # modules whose convolutions may lose precision; "" is all of them
    known_inputs: Tensors
    known_outputs: list[str]
    calibration: run.Cases
    validation: run.Cases
    first: "Source | None" = None  # a cascade's first model


def read_run(folder: Path) -> Source:
    stored = run.read_description(folder)
    known, calibration, validation = (
        run.Cases.load(folder / name) for name in (run.KNOWN, run.CALIBRATION, run.VALIDATION)
    )
    try:
        if stored["format_version"] == 1:
            from lungsdk_compile.migration import from_format_1

            description, graph, reference = from_format_1(folder, stored, known, validation)
        else:
            description = msgspec.convert(stored, run.Description)
            graph, reference = _graph(folder / run.GRAPH), run.load_arrays(folder / run.REFERENCE, "score")
    except (KeyError, msgspec.ValidationError) as error:
        raise run.damaged(folder / run.DESCRIPTION) from error
    outputs = open_session("onnxruntime", graph.SerializeToString())(known.inputs)
    if not all(np.allclose(outputs[name].ravel(), saved, atol=1e-3) for name, saved in description.reference.items()):
        raise DataError(f"The model in {folder} no longer gives the outputs that were saved with it.")
    return Source(
        graph=graph,
        reference=reference,
        first=read_run(folder / FIRST) if description.model.cascade else None,
        model=description.model,
        quantised=description.quantised,
        known_inputs=known.inputs,
        known_outputs=list(description.reference),
        calibration=calibration,
        validation=validation,
    )


def _graph(path: Path) -> onnx.ModelProto:
    try:
        graph = onnx.load_from_string(path.read_bytes())
        onnx.checker.check_model(graph)
    except Exception as error:  # protobuf and the checker have types of their own
        raise run.damaged(path) from error
    return graph
