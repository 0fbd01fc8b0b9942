"""A run's network, rebuilt from its weights and exported to ONNX."""

import ast
import logging
import pkgutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from lungsdk import run
from lungsdk.errors import DataError
from lungsdk_runtimes import Session, Tensors

OPSET = 18  # within reach of ONNX Runtime 1.23 and TensorRT 10.3
IR_VERSION = 10
TRUSTED_PACKAGE = "lungsdk_train."


def load_network(folder: Path, description: dict[str, Any], known: Tensors) -> nn.Module:
    """The trained network, checked against the outputs that it gave when it was saved."""
    if not description["network"].startswith(TRUSTED_PACKAGE):
        raise DataError(f"The run {folder} names a network that is not one of lungsdk's.")
    network = pkgutil.resolve_name(description["network"])().eval()
    try:
        network.load_state_dict(load_file(folder / run.WEIGHTS))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise DataError(f"{folder / run.WEIGHTS} is missing or damaged.") from error
    outputs = as_session(network)(known)
    if not all(
        np.allclose(outputs[name].ravel(), values, atol=1e-3) for name, values in description["reference"].items()
    ):
        raise DataError(f"The model in {folder} no longer gives the outputs that were saved with it.")
    return network


def as_session(network: nn.Module) -> Session:
    @torch.no_grad()
    def session(inputs: Tensors) -> Tensors:
        outputs = network(**{name: torch.from_numpy(values) for name, values in inputs.items()})
        return {name: values.numpy() for name, values in outputs.items()}

    return session


def export(network: nn.Module, example: Tensors) -> onnx.ModelProto:
    """An FP32 graph whose only free dimension is the batch. Each node is named after the module that it came from."""
    for noisy in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    batch = torch.export.Dim("batch")
    program = torch.onnx.export(
        network.to(memory_format=torch.contiguous_format),
        kwargs={name: torch.from_numpy(np.concatenate([values, values])) for name, values in example.items()},
        input_names=list(example),
        output_names=list(as_session(network)(example)),
        dynamic_shapes={name: {0: batch} for name in example},
        opset_version=OPSET,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    model.ir_version = IR_VERSION
    graph = model.graph
    for number, node in enumerate(graph.node):
        scopes = next((item.value for item in node.metadata_props if item.key == "pkg.torch.onnx.name_scopes"), "[]")
        module = (["", *ast.literal_eval(scopes)[:-1]])[-1]
        node.name = f"{module}/{node.op_type}_{number}"
    # The exporter's notes hold paths from the machine that it ran on.
    annotated: Iterable[Any] = (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for part in annotated:
        del part.metadata_props[:]
    return model
