"""Stand-ins for `tensorrt` and `cuda.bindings.runtime` that keep their documented rules, and compute on the CPU.

Device memory is reachable only by copies, and work on a stream happens only when the stream is synchronised.
"""

import ctypes
import enum
from types import SimpleNamespace

import numpy as np
import onnx

from lungsdk_runtimes import open_session


class Cuda:
    cudaError_t = enum.IntEnum("cudaError_t", {"cudaSuccess": 0, "cudaErrorNoDevice": 100})
    cudaMemcpyKind = enum.IntEnum("cudaMemcpyKind", {"cudaMemcpyHostToDevice": 1, "cudaMemcpyDeviceToHost": 2})

    def __init__(self):
        self.status, self.gpu_name = self.cudaError_t.cudaSuccess, b"Orin"
        self.host, self.device, self.streams, self.allocations = {}, {}, {}, 0

    def cudaGetDevice(self):
        return self.status, 0

    def cudaSetDevice(self, device):
        return (self.status,)

    def cudaGetDeviceProperties(self, device):
        return self.status, SimpleNamespace(name=self.gpu_name, major=8, minor=7)

    def cudaStreamCreate(self):
        self.allocations += 1
        self.streams[self.allocations] = []
        return self.status, self.allocations

    def cudaStreamDestroy(self, stream):
        del self.streams[stream]
        return (self.status,)

    def cudaMallocHost(self, size):
        self.allocations += 1
        memory = np.zeros(size, np.uint8)
        self.host[memory.ctypes.data] = memory
        return self.status, memory.ctypes.data

    def cudaMalloc(self, size):
        self.allocations += 1
        self.device[self.allocations] = np.zeros(size, np.uint8)
        return self.status, self.allocations

    def cudaFreeHost(self, ptr):
        del self.host[ptr]
        return (self.status,)

    def cudaFree(self, devPtr):
        del self.device[devPtr]
        return (self.status,)

    def cudaMemcpyAsync(self, dst, src, count, kind, stream):
        to_device = kind == self.cudaMemcpyKind.cudaMemcpyHostToDevice
        target, source = (self.device[dst], self.host[src]) if to_device else (self.host[dst], self.device[src])
        assert count <= min(len(target), len(source))
        self.streams[stream].append(lambda: ctypes.memmove(target.ctypes.data, source.ctypes.data, count))
        return (self.status,)

    def cudaStreamSynchronize(self, stream):
        while self.streams[stream]:
            self.streams[stream].pop(0)()
        return (self.status,)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._addresses = engine, {}

    def get_tensor_shape(self, name):
        return self._engine._shapes[name]

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return True

    def execute_async_v3(self, stream_handle):
        engine = self._engine
        views = {
            name: engine._cuda.device[self._addresses[name]].view("f4").reshape(shape)
            for name, shape in engine._shapes.items()
        }

        def compute():
            for name, values in engine._session({name: views[name] for name in engine._inputs}).items():
                views[name][...] = values

        engine._cuda.streams[stream_handle].append(compute)
        return True


class ICudaEngine:
    def __init__(self, cuda, plan):
        graph = onnx.load_from_string(plan).graph
        self._cuda, self._session, self._inputs = (
            cuda,
            open_session("onnxruntime", plan),
            [port.name for port in graph.input],
        )
        self._shapes = {
            port.name: [1, *(side.dim_value for side in port.type.tensor_type.shape.dim[1:])]
            for port in (*graph.input, *graph.output)
        }

    @property
    def num_io_tensors(self):
        return len(self._shapes)

    def get_tensor_name(self, index):
        return list(self._shapes)[index]

    def get_tensor_mode(self, name):
        return "input" if name in self._inputs else "output"

    def get_tensor_dtype(self, name):
        return "float"

    def create_execution_context(self):
        return IExecutionContext(self)


def tensorrt_module(cuda):
    """The builder is left out: it is tested against NVIDIA's own. Here a plan is the ONNX file itself."""
    return SimpleNamespace(
        __version__="10.16.0",
        __spec__=object(),
        Logger=type("Logger", (), {"ERROR": 1, "__init__": lambda self, severity: None}),
        Runtime=lambda logger: SimpleNamespace(deserialize_cuda_engine=lambda plan: ICudaEngine(cuda, plan)),
        TensorIOMode=SimpleNamespace(INPUT="input"),
        nptype={"float": np.float32}.get,
    )
