"""OpenVINO on the CPU."""

import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

from lungsdk_runtimes import Tensors, cache

CONVERTER = "openvino.tools.ovc"


def _import_without_telemetry() -> ModuleType:
    """OpenVINO's optional model converter reports each import over the network, so it is kept from loading."""
    if "openvino" in sys.modules:
        return sys.modules["openvino"]
    sys.modules[CONVERTER] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        del sys.modules[CONVERTER]
    return openvino


openvino = _import_without_telemetry()


def _compiled(files: Sequence[bytes], threads: int | None, keep: bool) -> Any:
    core = openvino.Core()
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",  # or newer CPUs would run the float layers in bfloat16
        "INFERENCE_NUM_THREADS": threads or 0,
    }
    cpu = [core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    key = b"".join([repr((openvino.get_version(), cpu, settings)).encode(), *files])
    if keep and (kept := cache.recall(key, ".blob")):
        with suppress(RuntimeError):
            return core.import_model(kept, "CPU", settings)
    graph = core.read_model(*files)
    graph.reshape({port.any_name: [1, *list(port.partial_shape)[1:]] for port in graph.inputs})
    compiled = core.compile_model(graph, "CPU", settings)
    if keep:
        cache.remember(key, ".blob", compiled.export_model().getvalue())
    return compiled


class Engine:
    def __init__(self, files: Sequence[bytes], device: str, threads: int | None, keep: bool) -> None:
        compiled = _compiled(files, threads, keep)
        self._request = compiled.create_infer_request()
        # A tensor keeps the names of those that were merged into it. Ours are the plain ones.
        self._outputs = [min(port.names, key=lambda name: (not name.isalpha(), name)) for port in compiled.outputs]
        self._lock = threading.Lock()

    def __call__(self, inputs: Tensors) -> Tensors:
        with self._lock:
            return dict(zip(self._outputs, self._request.infer(inputs).to_tuple(), strict=True))
