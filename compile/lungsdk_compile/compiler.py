"""From a `Source` to a bundle."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import asdict, replace

from lungsdk.bundle import FIRST, MANIFEST, Bundle
from lungsdk.bundle.manifest import FORMAT_VERSION, Manifest, Port, seal
from lungsdk.core.errors import CompileError
from lungsdk.core.identity import sha256
from lungsdk.tasks.cxr import CxrDetection
from lungsdk_compile import report
from lungsdk_compile.against import changes
from lungsdk_compile.artifacts import TARGETS, ArtifactBuilder
from lungsdk_compile.locator import with_locator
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
    source: Source,
    out: Path,
    version: str,
    targets: Collection[str],
    against: str | Path | None,
    locator: str | Path | None = None,
) -> Compiled:
    if unknown := set(targets) - set(TARGETS):
        raise CompileError(f"There is no target {unknown.pop()!r}. Choose from {', '.join(TARGETS)}.")
    check_replaceable(out)
    comparison = [changes(source, against)] if against else []
    files, manifest = _sealed(*with_locator(*_bundle_files(source, version, targets), locator))
    write_folder(out, files)
    return Compiled(out, "\n\n".join([report.table(manifest), *comparison, f"Wrote {out}, with the plot {PLOT}."]))


def attach_locator(bundle: Bundle, out: Path, version: str, locator: str | Path | None) -> Compiled:
    """The detector's artifacts and their gate results stay as they are."""
    if bundle.manifest.task != CxrDetection.name:
        raise CompileError(f"{bundle.path} is compiled already. Only an X-ray bundle can be given, for its locator.")
    own = {name: bundle.read(name) for name in bundle.manifest.files}
    manifest = replace(bundle.manifest, format_version=FORMAT_VERSION, version=version)
    files, manifest = _sealed(*with_locator(own, manifest, locator))
    write_folder(out, files)
    return Compiled(out, f"Wrote {out}, {'with' if manifest.locator else 'without'} a locator.")


def _bundle_files(source: Source, version: str, targets: Collection[str]) -> tuple[dict[str, bytes], Manifest]:
    builder = ArtifactBuilder(source)
    base = builder.make(BASE)
    if not base or not base.artifact.quality["onnxruntime"].passed:
        raise CompileError(f"The FP32 graph does not give the trained model's answers: {base and base.failures[0]}.")
    made = [base, *filter(None, (builder.make(name) for name in TARGETS if name in targets and name != BASE))]

    ports = [Port(name, values.shape[1:], f"known-{name}.bin") for name, values in source.known_inputs.items()]
    files = {port.known: source.known_inputs[port.name].astype("<f4").tobytes() for port in ports}
    files |= {name: data for built in made if built.usable for name, data in built.files.items()}
    manifest = Manifest(
        **asdict(source.model),
        format_version=FORMAT_VERSION,
        version=version,
        inputs=ports,
        timed_on_x86=IS_X86,
        artifacts=[built.artifact for built in made if built.usable],
        left_out=[replace(built.artifact, files=[]) for built in made if not built.usable],
        files={},
    )
    files[PLOT] = report.plot(manifest)
    manifest = replace(manifest, files={name: sha256(data) for name, data in files.items()})
    if source.first and manifest.cascade:
        inner, first = _sealed(*_bundle_files(source.first, version, targets))
        files |= {f"{FIRST}/{name}": data for name, data in inner.items()}
        manifest = replace(manifest, cascade=replace(manifest.cascade, digest=first.digest))
    return files, manifest


def _sealed(files: dict[str, bytes], manifest: Manifest) -> tuple[dict[str, bytes], Manifest]:
    text = seal(msgspec.to_builtins(manifest))
    return files | {MANIFEST: text}, msgspec.json.decode(text, type=Manifest)
