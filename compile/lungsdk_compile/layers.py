"""Which nodes of a graph may lose precision."""

import onnx

JOINING_OPERATORS = ("Relu", "Clip", "Add", "MaxPool", "Resize", "Concat")
Layers = dict[str, list[onnx.NodeProto]]


def reducible_layers(model: onnx.ModelProto, modules: list[str]) -> Layers:
    """Each convolution in `modules` by name, with the activations, sums and pooling that follow it."""
    prefixes = tuple(module + end for module in modules for end in ("./" if module else [""]))
    constants = {tensor.name for tensor in model.graph.initializer}
    layers: Layers = {}
    maker: dict[str, str] = {}
    for node in model.graph.node:
        if node.op_type == "Conv" and node.name.startswith(prefixes) and node.input[1] in constants:
            layer = node.name
            constants.remove(node.input[1])  # weights that two layers share are rounded for the first, once
        elif node.op_type in JOINING_OPERATORS and maker.keys() >= set(activations(node)):
            layer = maker[node.input[0]]
        else:
            continue
        layers.setdefault(layer, []).append(node)
        maker[node.output[0]] = layer
    return layers


def activations(node: onnx.NodeProto) -> list[str]:
    """The inputs that are not weights or settings."""
    return list(node.input if node.op_type in ("Add", "Concat") else node.input[:1])
