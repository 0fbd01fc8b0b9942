"""Runs of format 1, which hold weights and a class's name where later ones hold their graph. They are not changed."""

from pathlib import Path
from typing import Any

import msgspec
import onnx
from safetensors import SafetensorError
from safetensors.torch import load_file

from lungsdk.bundle import migration
from lungsdk.core.errors import DataError
from lungsdk_compile import run
from lungsdk_compile.head import export_trained, load_head
from lungsdk_runtimes import Tensors
from lungsdk_train.format1 import NETWORKS


def from_format_1(
    folder: Path, stored: dict[str, Any], known: run.Cases, validation: run.Cases
) -> tuple[run.Description, onnx.ModelProto, Tensors]:
    """The description, graph and reference outputs that `train` would write today."""
    model = migration.from_format_1(stored["model"]) | {"training": stored["training"]}
    description = msgspec.convert({"arguments": {}} | stored | {"model": model}, run.Description)
    if stored["network"] not in NETWORKS:
        raise DataError(f"The run {folder} names a network that is not one of lungsdk's.")
    network = NETWORKS[stored["network"]](**description.arguments).eval()
    try:
        network.load_state_dict(load_file(folder / run.WEIGHTS))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise run.damaged(folder / run.WEIGHTS) from error
    head = load_head(folder / run.HEAD) if stored.get("head") else None
    graph, trained = export_trained(network, head, description.model, known.inputs)
    return description, graph, run.gated_outputs(trained, validation)
