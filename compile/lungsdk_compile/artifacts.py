"""Make each target's artifact, and put it through the gate on every engine that will run it."""

import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx

from lungsdk.bundle.manifest import Artifact, KnownAnswer, Trial
from lungsdk_compile.gate import Quality
from lungsdk_compile.half import to_half
from lungsdk_compile.layers import reducible_layers
from lungsdk_compile.quantise import Quantiser
from lungsdk_compile.run import each_case
from lungsdk_compile.search import Candidate, Search
from lungsdk_compile.source import Source
from lungsdk_runtimes import CPU_RUNTIMES, Session, Tensors, is_installed, open_session

TARGETS = {
    "onnx-fp32": ["model.onnx"],
    "onnx-int8": ["model.int8.onnx"],
    "openvino-fp32": ["openvino.fp32.xml", "openvino.fp32.bin"],
    "openvino-int8": ["openvino.int8.xml", "openvino.int8.bin"],
    "tensorrt-fp16": ["tensorrt.fp16.onnx"],
    "tensorrt-int8": ["tensorrt.int8.onnx"],
}
# Engines round INT8 differently, so its known answer may drift as far as the gate lets a score.
KNOWN_ANSWER_TOLERANCE = {"fp32": 0.002, "fp16": 0.02, "int8": 0.04}


@dataclass(frozen=True)
class Built:
    """An artifact as the manifest lists it, and its files."""

    artifact: Artifact
    files: dict[str, bytes]

    @property
    def failures(self) -> list[Trial]:
        return [trial for trial in self.artifact.quality.values() if not trial.passed]

    @property
    def usable(self) -> bool:
        return len(self.failures) < len(self.artifact.quality)


class ArtifactBuilder:
    """Shares the calibration and the searches between a source's targets."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._searches: dict[bool, Search] = {}
        self._mixed: dict[bool, Candidate | None] = {}

    def make(self, name: str) -> Built | None:
        """None where the model has no convolution, and so nothing to gain from a lower precision."""
        source = self.source
        if not name.endswith("fp32") and not reducible_layers(source.graph, source.quantised):
            return None
        print(f"Making {name}", file=sys.stderr)
        if not name.endswith("int8"):
            return self._gated(name, source.graph if name.endswith("fp32") else to_half(source.graph, source.quantised))
        symmetric = name.startswith("tensorrt")
        if symmetric not in self._searches:
            self._searches[symmetric] = Search(source, self._quantiser, symmetric)
        built = self._gated(name, self._searches[symmetric].all_int8.graph)
        if not built.failures:
            return built
        if symmetric not in self._mixed:
            print("  It fails the gate. Searching for layers to keep in float", file=sys.stderr)
            worst = max(built.failures, key=lambda each: each.drift_p95)
            self._mixed[symmetric] = self._searches[symmetric].fewest_in_float(worst)
        mixed = self._mixed[symmetric]
        second = self._gated(name, mixed.graph, mixed.in_float) if mixed else None
        return second if second and len(second.failures) <= len(built.failures) else built

    @cached_property
    def _quantiser(self) -> Quantiser:
        return Quantiser(self.source.graph, self.source.quantised, self.source.calibration.inputs)

    def _gated(self, name: str, graph: onnx.ModelProto, in_float: list[str] | None = None) -> Built:
        (target, precision), model = name.split("-"), graph.SerializeToString()
        files = _openvino_ir(model) if target == "openvino" else [model]
        runtimes = [runtime for runtime in CPU_RUNTIMES if target in ("onnx", runtime) and is_installed(runtime)]
        trials = {runtime: self._try(open_session(runtime, *files), runtime) for runtime in runtimes}
        stand_in = open_session("onnxruntime", model)
        if target == "tensorrt" or name == "onnx-fp32":
            gpu = _tensorrt_session(model)
            trials["tensorrt"] = self._try(gpu, "tensorrt") if gpu else self._try(stand_in, "onnxruntime", timed=False)
        answer = stand_in(self.source.known_inputs)
        known = {output: answer[output].ravel().astype(float).round(5).tolist() for output in self.source.known_outputs}
        artifact = Artifact(
            target=target,
            precision=precision,
            files=TARGETS[name],
            bytes=sum(map(len, files)),
            float_layers=in_float or [],
            quality=trials,
            known_answer=KnownAnswer(KNOWN_ANSWER_TOLERANCE[precision], known),
        )
        return Built(artifact, dict(zip(TARGETS[name], files, strict=True)))

    def _try(self, session: Session, runtime: str, timed: bool = True) -> Trial:
        seconds = []

        def clocked(inputs: Tensors) -> Tensors:
            start = time.perf_counter()
            outputs = session(inputs)
            seconds.append(time.perf_counter() - start)
            return outputs

        cases = self.source.validation
        outputs = each_case(clocked, cases.inputs)
        quality = Quality.measure(outputs, self.source.reference, cases.positive, self.source.model.threshold)
        return quality.as_trial(runtime, round(1000 * float(np.median(seconds)), 3) if timed else None)


def _openvino_ir(model: bytes) -> list[bytes]:
    from lungsdk_runtimes.openvino_engine import openvino

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.xml")
        openvino.save_model(openvino.Core().read_model(model), path, compress_to_fp16=False)
        return [path.read_bytes(), path.with_suffix(".bin").read_bytes()]


def _tensorrt_session(model: bytes) -> Session | None:
    if not is_installed("tensorrt"):
        return None
    try:
        return open_session("tensorrt", model, device="gpu")
    except (ImportError, RuntimeError) as error:
        print(f"  TensorRT does not start ({error}), so ONNX Runtime stands in", file=sys.stderr)
        return None
