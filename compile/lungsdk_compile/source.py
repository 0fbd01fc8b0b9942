"""What the compiler starts from, and reading that from a run."""

import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from lungsdk import run
from lungsdk.bundle import FIRST
from lungsdk.errors import DataError
from lungsdk_compile.export import as_session, export
from lungsdk_runtimes import Session, Tensors

TRUSTED_PACKAGE = "lungsdk_train."


@dataclass(frozen=True, kw_only=True)
class Source:
    graph: onnx.ModelProto  # FP32
    original: Session  # the trained model itself, which every artifact is compared with
    description: dict[str, Any]  # the manifest's name, task, labels, threshold and the like
    quantised: list[str]  # modules whose convolutions may lose precision; "" is all of them
    known_inputs: Tensors
    known_outputs: list[str]
    calibration: run.Cases
    validation: run.Cases
    first: "Source | None" = None  # a cascade's first model


def read_run(folder: Path) -> Source:
    description = run.read_description(folder)
    known, calibration, validation = (
        run.Cases.load(folder / name) for name in (run.KNOWN, run.CALIBRATION, run.VALIDATION)
    )
    network, model = _network(folder, description), description["model"]
    if description.get("head"):
        from lungsdk_compile.head import load_head, with_head

        flagging = np.isin(model["labels"], model["positive"])
        graph, original = with_head(network, load_head(folder / run.HEAD), known.inputs, flagging)
    else:
        graph, original = export(network, known.inputs), as_session(network)
    outputs = original(known.inputs)
    if not all(
        np.allclose(outputs[name].ravel(), saved, atol=1e-3) for name, saved in description["reference"].items()
    ):
        raise DataError(f"The model in {folder} no longer gives the outputs that were saved with it.")
    return Source(
        graph=graph,
        original=original,
        first=read_run(folder / FIRST) if "cascade" in model else None,
        description=model | {"training": description["training"]},
        quantised=description["quantised"],
        known_inputs=known.inputs,
        known_outputs=list(description["reference"]),
        calibration=calibration,
        validation=validation,
    )


def _network(folder: Path, description: dict[str, Any]) -> nn.Module:
    module, _, name = description["network"].partition(":")
    kind = (
        pkgutil.resolve_name(f"{module}:{name}") if module.startswith(TRUSTED_PACKAGE) and name.isidentifier() else None
    )
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise DataError(f"The run {folder} names a network that is not one of lungsdk's.")
    network = kind(**description.get("arguments", {})).eval()
    try:
        network.load_state_dict(load_file(folder / run.WEIGHTS))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise DataError(f"{folder / run.WEIGHTS} is missing or damaged.") from error
    return network
