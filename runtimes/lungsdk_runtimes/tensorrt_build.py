"""Build a TensorRT engine from ONNX. It is apart from running one because it can be checked without a GPU."""

from types import ModuleType
from typing import Any


def build_plan(trt: ModuleType, logger: Any, model: bytes) -> bytes:
    """A serialised engine for batches of one. `trt` is NVIDIA's module."""
    builder = trt.Builder(logger)
    # Precision comes from the file. TensorRT 11 knows no other way, and 10 must be told.
    strongly_typed = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED) if trt.__version__[:3] == "10." else 0
    network = builder.create_network(strongly_typed)
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(model):
        raise RuntimeError("; ".join(parser.get_error(index).desc() for index in range(parser.num_errors)))
    for tensor in map(network.get_input, range(network.num_inputs)):
        tensor.shape = (1, *tuple(tensor.shape)[1:])
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)  # on by default, it would round float layers to 10 bits
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise RuntimeError("TensorRT could not build an engine")
    return bytes(plan)
