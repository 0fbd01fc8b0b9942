"""FP16 written into the graph, which is the only way that TensorRT 11 takes it."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lungsdk_compile.graph import copy_of
from lungsdk_compile.layers import activations, reducible_layers


def to_half(model: onnx.ModelProto, modules: list[str]) -> onnx.ModelProto:
    """The layers of `modules` in FP16. Normalisation, peak picking and heads stay in FP32."""
    model = copy_of(model)
    halved = {node.name for nodes in reducible_layers(model, modules).values() for node in nodes}
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    float_inputs = {name for node in model.graph.node if node.name not in halved for name in node.input}
    float_inputs |= {output.name for output in model.graph.output}
    nodes, ready = [], set()
    for node in model.graph.node:
        if node.name not in halved:
            nodes.append(node)
            continue
        for index, name in enumerate(activations(node) if node.op_type == "Resize" else node.input):
            if name and name not in ready and name in constants:
                values = numpy_helper.to_array(constants[name]).astype(np.float16)
                constants[f"{name}.fp16"] = numpy_helper.from_array(values, f"{name}.fp16")
            elif name and name not in ready:
                nodes.append(helper.make_node("Cast", [name], [f"{name}.fp16"], to=onnx.TensorProto.FLOAT16))
            ready.add(name)
            node.input[index] = name and f"{name}.fp16"
        made = node.output[0]
        node.output[0] = f"{made}.fp16"
        ready.add(made)
        nodes.append(node)
        if made in float_inputs:
            nodes.append(helper.make_node("Cast", [f"{made}.fp16"], [made], to=onnx.TensorProto.FLOAT))
    used = {name for node in nodes for name in node.input}
    kept = [tensor for name, tensor in constants.items() if name in used]
    graph = helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output, kept)
    return helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)
