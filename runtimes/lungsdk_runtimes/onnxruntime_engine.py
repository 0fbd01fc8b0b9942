"""ONNX Runtime on the CPU, or on its CUDA provider."""

from collections.abc import Sequence

import onnxruntime

from lungsdk_runtimes import Tensors

ERRORS_ONLY = 3
UNWANTED = ["WeightBiasQuantization"]  # it would quantise the layers that the compiler kept in float
PROVIDERS = {"cpu": ("CPUExecutionProvider", {}), "gpu": ("CUDAExecutionProvider", {"use_tf32": "0"})}

onnxruntime.disable_telemetry_events()  # Windows builds report through the system, whatever the environment says


class Engine:
    def __init__(self, files: Sequence[bytes], device: str, threads: int | None, keep: bool) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.log_severity_level = ERRORS_ONLY
        # Workers that spin between runs would take the cores from the next file's decoder.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if device == "gpu":
            onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip put them
        provider, settings = PROVIDERS[device]
        # Left to itself, it would fall back to the CPU and say so on standard output, among the results.
        self._session = onnxruntime.InferenceSession(
            files[0], options, [provider], [settings], enable_fallback=False, disabled_optimizers=UNWANTED
        )
        if provider not in self._session.get_providers():
            raise RuntimeError(f"{provider} finds no usable GPU")
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, inputs: Tensors) -> Tensors:
        return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))
