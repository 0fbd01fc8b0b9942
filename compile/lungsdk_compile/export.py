"""A torch module as an ONNX graph."""

import ast
import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from lungsdk_compile.graph import IR_VERSION, OPSET
from lungsdk_runtimes import Session, Tensors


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
        network,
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
