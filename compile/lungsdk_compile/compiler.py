"""From a run to a bundle."""

import shutil
import sys
import uuid
from pathlib import Path
from typing import Any

from lungsdk import bundle, run
from lungsdk.errors import BundleError, DataError
from lungsdk_compile.export import as_session, export, load_network
from lungsdk_compile.gate import Quality
from lungsdk_compile.quantise import quantise
from lungsdk_runtimes import RUNTIMES, is_installed, open_session

FILES = {"fp32": "model.onnx", "int8": "model.int8.onnx"}
# Engines round INT8 differently, by about a third of this. Saturation on an old CPU goes well past it.
KNOWN_ANSWER_TOLERANCE = {"fp32": 0.002, "int8": 0.04}


def compile_run(folder: Path, out: Path, version: str) -> bundle.Bundle:
    """Write the bundle `out`, whole or not at all. Each artifact carries its gate result for each installed engine."""
    description = run.read_description(folder)
    _check_replaceable(out)
    known_levels = run.Cases.load(folder / run.KNOWN).inputs
    known = {name: bundle.from_bytes(levels) for name, levels in known_levels.items()}
    calibration, validation = (run.Cases.load(folder / name) for name in (run.CALIBRATION, run.VALIDATION))
    network = load_network(folder, description, known)

    _say("Exporting to ONNX")
    graphs = {"fp32": export(network, known)}
    _say(f"Calibrating INT8 on {len(calibration.positive)} cases")
    graphs["int8"] = quantise(graphs["fp32"], description["quantised"], calibration.inputs)
    _say(f"Comparing with the trained model on {len(validation.positive)} other cases")
    reference = run.each_case(as_session(network), validation.inputs)["score"]

    files = {f"known-{name}.bin": levels.tobytes() for name, levels in known_levels.items()}
    artifacts: list[dict[str, Any]] = []
    for precision, graph in graphs.items():
        files[FILES[precision]] = model = graph.SerializeToString()
        quality = {}
        for runtime in filter(is_installed, RUNTIMES):
            scores = run.each_case(open_session(runtime, model), validation.inputs)["score"]
            quality[runtime] = Quality.measure(
                scores, reference, validation.positive, description["model"]["threshold"]
            ).to_dict()
        answer = open_session("onnxruntime", model)(known)
        outputs = {name: answer[name].ravel().astype(float).round(5).tolist() for name in description["reference"]}
        known_answer = {"tolerance": KNOWN_ANSWER_TOLERANCE[precision], "outputs": outputs}
        artifacts.append(
            {"file": FILES[precision], "precision": precision, "quality": quality, "known_answer": known_answer}
        )
    if not artifacts[0]["quality"]["onnxruntime"]["passed"]:
        raise DataError(f"The exported FP32 graph does not give the answers of the model in {folder}.")

    manifest: dict[str, Any] = {
        "format_version": bundle.FORMAT_VERSION,
        **description["model"],
        "version": version,
        "training": description["training"],
        "inputs": [
            {"name": name, "shape": values.shape[1:], "known": f"known-{name}.bin"} for name, values in known.items()
        ],
        "artifacts": artifacts,
        "files": {name: bundle.sha256(data) for name, data in files.items()},
    }
    _write(out, {**files, bundle.MANIFEST: bundle.seal(manifest)})
    return bundle.Bundle.open(out)


def _check_replaceable(out: Path) -> None:
    """Only a bundle is ever replaced, and only if nothing else has been put in its folder."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    try:
        own = {bundle.MANIFEST, *bundle.Bundle.open(out).manifest["files"]}
    except BundleError:
        own = set()
    if not own or not own.issuperset(path.name for path in out.iterdir()):
        raise DataError(f"{out} exists and holds more than an intact bundle. Choose another --out.")


def _write(out: Path, files: dict[str, bytes]) -> None:
    out = out.resolve()
    new, old = (out.with_name(f".{out.name}.{uuid.uuid4().hex[:8]}.{stage}") for stage in ("new", "old"))
    new.mkdir(parents=True)
    try:
        for name, data in files.items():
            (new / name).write_bytes(data)
        if out.exists():
            out.rename(old)
        new.rename(out)
    finally:
        if old.exists() and not out.exists():
            old.rename(out)
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)


def _say(step: str) -> None:
    print(step, file=sys.stderr)
