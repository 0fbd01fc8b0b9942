"""TensorRT 10.16 to 11 on an NVIDIA GPU or a Jetson."""

import ctypes
import threading
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import tensorrt
from cuda.bindings import runtime as cuda

from lungsdk_runtimes import Tensors, cache
from lungsdk_runtimes.tensorrt_build import build_plan

LOGGER = tensorrt.Logger(tensorrt.Logger.ERROR)


class Buffer(NamedTuple):
    host: np.ndarray  # page-locked, so that copies can run on the stream
    device: int


class Engine:
    def __init__(self, files: Sequence[bytes], device: str, threads: int | None, keep: bool) -> None:
        # Importing TensorRT succeeds without a GPU. This call does not.
        self._gpu = _checked(cuda.cudaGetDevice())
        self._runtime = tensorrt.Runtime(LOGGER)
        self._engine = self._load(files[0])
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise RuntimeError("the GPU has too little free memory")
        self._lock = threading.Lock()
        self._held = ExitStack()
        weakref.finalize(self, self._held.close)
        self._stream = _checked(cuda.cudaStreamCreate())
        self._held.callback(cuda.cudaStreamDestroy, self._stream)
        self._inputs: dict[str, Buffer] = {}
        self._outputs: dict[str, Buffer] = {}
        for name in map(self._engine.get_tensor_name, range(self._engine.num_io_tensors)):
            is_input = self._engine.get_tensor_mode(name) == tensorrt.TensorIOMode.INPUT
            (self._inputs if is_input else self._outputs)[name] = self._bind(name)

    def __call__(self, inputs: Tensors) -> Tensors:
        kinds = cuda.cudaMemcpyKind
        with self._lock:
            _checked(cuda.cudaSetDevice(self._gpu))  # each thread has its own current GPU
            for name, (host, device) in self._inputs.items():
                host[...] = inputs[name]
                self._copy(device, host.ctypes.data, host.nbytes, kinds.cudaMemcpyHostToDevice)
            if not self._context.execute_async_v3(int(self._stream)):
                raise RuntimeError("TensorRT could not run the engine")
            for host, device in self._outputs.values():
                self._copy(host.ctypes.data, device, host.nbytes, kinds.cudaMemcpyDeviceToHost)
            _checked(cuda.cudaStreamSynchronize(self._stream))
            return {name: buffer.host.copy() for name, buffer in self._outputs.items()}

    def _load(self, model: bytes) -> Any:
        """An engine fits one model, one TensorRT version and one kind of GPU."""
        gpu = _checked(cuda.cudaGetDeviceProperties(self._gpu))
        key = repr((tensorrt.__version__, gpu.name, gpu.major, gpu.minor)).encode() + model
        if (plan := cache.recall(key, ".engine")) and (
            engine := self._runtime.deserialize_cuda_engine(plan)
        ) is not None:
            return engine
        plan = build_plan(tensorrt, LOGGER, model)
        if (engine := self._runtime.deserialize_cuda_engine(plan)) is None:
            raise RuntimeError("TensorRT could not load the engine that it built")
        cache.remember(key, ".engine", plan)
        return engine

    def _bind(self, name: str) -> Buffer:
        shape = tuple(self._context.get_tensor_shape(name))
        dtype = np.dtype(tensorrt.nptype(self._engine.get_tensor_dtype(name)))
        size = int(np.prod(shape)) * dtype.itemsize
        host = _checked(cuda.cudaMallocHost(size))
        self._held.callback(cuda.cudaFreeHost, host)
        device = _checked(cuda.cudaMalloc(size))
        self._held.callback(cuda.cudaFree, device)
        self._context.set_tensor_address(name, device)
        return Buffer(np.frombuffer((ctypes.c_byte * size).from_address(host), dtype).reshape(shape), device)

    def _copy(self, target: int, source: int, size: int, kind: Any) -> None:
        _checked(cuda.cudaMemcpyAsync(target, source, size, kind, self._stream))


def _checked(returned: tuple[Any, ...]) -> Any:
    """CUDA's calls return a status, then their value."""
    if returned[0] != cuda.cudaError_t.cudaSuccess:
        raise RuntimeError(f"CUDA reports {returned[0].name}")
    return returned[-1]
