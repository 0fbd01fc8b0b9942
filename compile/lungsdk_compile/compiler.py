"""From a `Source` to a bundle."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lungsdk import bundle
from lungsdk.errors import CompileError
from lungsdk_compile import report
from lungsdk_compile.against import changes
from lungsdk_compile.artifacts import TARGETS, Workshop
from lungsdk_compile.source import Source
from lungsdk_compile.writer import check_replaceable, write_folder
from lungsdk_runtimes import IS_X86

BASE = "onnx-fp32"
PLOT = "report.png"


@dataclass(frozen=True)
class Compiled:
    """The bundle's `path`, and what to tell the engineer. Printing it shows the `report`."""

    path: Path
    report: str

    def __str__(self) -> str:
        return self.report


def compile_source(
    source: Source, out: Path, version: str, targets: Collection[str], against: str | Path | None
) -> Compiled:
    if unknown := set(targets) - set(TARGETS):
        raise CompileError(f"There is no target {unknown.pop()!r}. Choose from {', '.join(TARGETS)}.")
    check_replaceable(out)
    comparison = [changes(source, against)] if against else []
    files, manifest = _bundle_files(source, version, targets)
    write_folder(out, files)
    return Compiled(out, "\n\n".join([report.table(manifest), *comparison, f"Wrote {out}, with the plot {PLOT}."]))


def _bundle_files(source: Source, version: str, targets: Collection[str]) -> tuple[dict[str, bytes], dict[str, Any]]:
    workshop = Workshop(source)
    base = workshop.make(BASE)
    if not base or not base.trials["onnxruntime"].quality.passed:
        raise CompileError(f"The FP32 graph does not give the trained model's answers: {base and base.failures[0]}.")
    made = [base, *filter(None, (workshop.make(name) for name in TARGETS if name in targets and name != BASE))]

    files = {f"known-{name}.bin": values.astype("<f4").tobytes() for name, values in source.known_inputs.items()}
    files |= {name: data for artifact in made if artifact.usable for name, data in artifact.files.items()}
    manifest = {
        "format_version": bundle.FORMAT_VERSION,
        **source.description,
        "version": version,
        "inputs": [
            {"name": name, "shape": values.shape[1:], "known": f"known-{name}.bin"}
            for name, values in source.known_inputs.items()
        ],
        "timed_on_x86": IS_X86,
        "artifacts": [artifact.to_dict() for artifact in made if artifact.usable],
        "left_out": [artifact.to_dict() | {"files": []} for artifact in made if not artifact.usable],
    }
    files[PLOT] = report.plot(manifest)
    manifest["files"] = {name: bundle.sha256(data) for name, data in files.items()}
    if source.first:
        inner, first = _bundle_files(source.first, version, targets)
        files |= {f"{bundle.FIRST}/{name}": data for name, data in inner.items()}
        manifest["cascade"] |= {"digest": first["digest"]}
    files[bundle.MANIFEST] = bundle.seal(manifest)
    return files, json.loads(files[bundle.MANIFEST])
