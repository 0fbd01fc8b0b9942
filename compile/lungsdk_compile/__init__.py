"""Turn a run into a bundle: export, quantise, gate and write."""

import lungsdk_runtimes  # noqa: F401 (turns ONNX Runtime's telemetry off before anything here imports it)
