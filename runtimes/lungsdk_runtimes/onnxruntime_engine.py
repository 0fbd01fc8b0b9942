"""ONNX Runtime on the CPU."""

import onnxruntime

from lungsdk_runtimes import Tensors

ERRORS_ONLY = 3

onnxruntime.disable_telemetry_events()  # Windows builds report through the system, whatever the environment says


class Engine:
    def __init__(self, model: bytes, threads: int | None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.log_severity_level = ERRORS_ONLY
        # Workers that spin between runs would take the cores from the next file's decoder.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, inputs: Tensors) -> Tensors:
        return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))
