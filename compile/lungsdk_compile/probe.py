"""Look at a graph's inner tensors while it runs on calibration cases."""

from collections.abc import Iterator

import onnx

from lungsdk_compile.graph import copy_of
from lungsdk_compile.run import split_cases
from lungsdk_runtimes import Tensors, open_session


def inner_tensors(model: onnx.ModelProto, names: list[str], inputs: Tensors) -> Iterator[Tensors]:
    """The named tensors, for one case after another."""
    probed = copy_of(model)
    del probed.graph.output[:]
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session("onnxruntime", probed.SerializeToString())
    return map(session, split_cases(inputs))
