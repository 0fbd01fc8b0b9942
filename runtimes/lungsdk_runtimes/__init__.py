"""Tensors in, tensors out: one small interface over every inference engine."""

import importlib
import importlib.util
import os
import platform
from typing import Protocol

import numpy as np

# ONNX Runtime reads this as it starts, so it is set before any of our code can import it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Tensors = dict[str, np.ndarray]
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
# Fastest first. OpenVINO's INT8 kernels are written for x86.
RUNTIMES = ("openvino", "onnxruntime") if IS_X86 else ("onnxruntime", "openvino")


class Session(Protocol):
    """A graph that is ready to run, from any number of threads."""

    def __call__(self, inputs: Tensors) -> Tensors: ...


def is_installed(runtime: str) -> bool:
    return runtime in RUNTIMES and importlib.util.find_spec(runtime) is not None


def open_session(runtime: str, model: bytes, threads: int | None = None) -> Session:
    """Prepare an ONNX `model` for batches of one. `threads` defaults to the engine's own choice."""
    return importlib.import_module(f"{__name__}.{runtime}_engine").Engine(model, threads)
