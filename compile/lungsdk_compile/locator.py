"""Putting a locator's bundle inside an X-ray detector's."""

from pathlib import Path

from msgspec.structs import replace

from lungsdk.bundle import LOCATOR, MANIFEST, Bundle
from lungsdk.bundle.manifest import Manifest
from lungsdk.core.errors import CompileError
from lungsdk.tasks.cxr import CxrDetection
from lungsdk.tasks.cxr.locator import TASK

SHIPPED_DETECTOR = "cxr-nodule"


def with_locator(
    files: dict[str, bytes], manifest: Manifest, named: str | Path | None
) -> tuple[dict[str, bytes], Manifest]:
    """`named` is a locator's bundle, a detector's that holds one, or `none`. By default the shipped one, if it fits."""
    if named == "none" or (named is None and manifest.task != CxrDetection.name):
        return files, replace(manifest, locator=None)
    locator = _locator_in(Bundle.open(named or SHIPPED_DETECTOR))
    if manifest.task != CxrDetection.name or locator.manifest.inputs[0].shape != manifest.inputs[0].shape:
        if named is None:
            return files, manifest
        raise CompileError(f"The locator {named} is for X-ray detectors of its own grid, and {manifest.name} is none.")
    inner = {f"{LOCATOR}/{name}": locator.read(name) for name in locator.manifest.files}
    inner[f"{LOCATOR}/{MANIFEST}"] = (locator.path / MANIFEST).read_bytes()
    return files | inner, replace(manifest, locator=locator.manifest.digest)


def _locator_in(bundle: Bundle) -> Bundle:
    if bundle.manifest.locator:
        return bundle.nested(LOCATOR, bundle.manifest.locator)
    if bundle.manifest.task != TASK:
        raise CompileError(f"{bundle.path} is not a locator's bundle, and holds none.")
    return bundle
