"""Tensors in, tensors out: one small interface over every inference engine."""

import importlib
import importlib.util
import os
import platform
from pathlib import Path
from typing import Protocol

import numpy as np

# ONNX Runtime reads this as it starts, so it is set before any of our code can import it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Tensors = dict[str, np.ndarray]
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
# Fastest first. OpenVINO's INT8 kernels are written for x86.
CPU_RUNTIMES = ("openvino", "onnxruntime") if IS_X86 else ("onnxruntime", "openvino")
RUNTIMES = ("tensorrt", *CPU_RUNTIMES)


class Session(Protocol):
    """A graph that is ready to run, from any number of threads."""

    def __call__(self, inputs: Tensors) -> Tensors: ...


def is_installed(runtime: str) -> bool:
    return runtime in RUNTIMES and importlib.util.find_spec(runtime) is not None


def has_cuda_provider() -> bool:
    """Whether the installed ONNX Runtime is the GPU build. Told from its files, since importing it takes time."""
    spec = importlib.util.find_spec("onnxruntime")
    return bool(spec and spec.origin and any(Path(spec.origin).parent.glob("capi/*providers_cuda*")))


def open_session(
    runtime: str, *files: bytes, device: str = "cpu", threads: int | None = None, keep: bool = False
) -> Session:
    """Prepare an ONNX file, or OpenVINO's XML and weights, for batches of one. `threads` defaults to every core.

    With `keep`, OpenVINO caches what it builds, as TensorRT always does.
    """
    return importlib.import_module(f"{__name__}.{runtime}_engine").Engine(files, device, threads, keep)
