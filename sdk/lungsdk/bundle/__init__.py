"""A bundle: a folder of checksummed graphs and the manifest that describes them. See docs/compiling.md."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from lungsdk.bundle.manifest import FORMAT_VERSION, Manifest, is_sealed
from lungsdk.bundle.migration import from_format_1
from lungsdk.core.errors import BundleError
from lungsdk.core.identity import sha256
from lungsdk_runtimes import Tensors

MANIFEST = "manifest.json"
FIRST, LOCATOR = "first", "locator"  # the folders of nested bundles
SHIPPED = Path(__file__).parents[1] / "models"
MAX_MANIFEST_BYTES = 2**24


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, model: str | os.PathLike[str]) -> "Bundle":
        """A shipped model by name, or a bundle folder. Every file is checked against the manifest."""
        path = SHIPPED / model if isinstance(model, str) and model in shipped_models() else Path(model)
        bundle = cls(path, _read_manifest(path))
        for name in bundle.manifest.files:
            bundle.read(name)
        return bundle

    def read(self, name: str) -> bytes:
        if not re.fullmatch(r"\w[\w.-]*", name) or name not in self.manifest.files:
            raise _damaged(self.path, f"{name!r} is not a file of its own folder")
        try:
            data = (self.path / name).read_bytes()
        except OSError as error:
            raise _damaged(self.path, f"{name} cannot be read ({error.strerror})") from error
        if sha256(data) != self.manifest.files[name]:
            raise _damaged(self.path, f"{name} does not match its checksum")
        return data

    def nested(self, folder: str, digest: str | None) -> "Bundle":
        """Another model's bundle that lies within this one, such as a cascade's first."""
        nested = Bundle.open(self.path / folder)
        if nested.manifest.digest != digest:
            raise _damaged(self.path, f"{folder} is not the model that it was compiled with")
        return nested

    def all_nested(self) -> list["Bundle"]:
        digests = {FIRST: self.manifest.cascade and self.manifest.cascade.digest, LOCATOR: self.manifest.locator}
        return [self.nested(folder, digest) for folder, digest in digests.items() if digest]

    def settings[Settings](self, kind: type[Settings]) -> Settings:
        """The manifest's `settings`, as the type that the task gives them."""
        try:
            return msgspec.convert(self.manifest.settings, kind)
        except msgspec.ValidationError as error:
            raise _damaged(self.path, f"its settings do not fit its task ({error})") from error

    def known_inputs(self) -> Tensors:
        return {
            port.name: np.frombuffer(self.read(port.known), "<f4").reshape(1, *port.shape)
            for port in self.manifest.inputs
        }


def shipped_models() -> list[str]:
    return sorted(manifest.parent.name for manifest in SHIPPED.glob(f"*/{MANIFEST}"))


def _read_manifest(folder: Path) -> Manifest:
    try:
        with (folder / MANIFEST).open("rb") as file:
            text = file.read(MAX_MANIFEST_BYTES)
    except OSError as error:
        raise BundleError(
            f"{folder} is neither a shipped model ({', '.join(shipped_models())}) "
            f"nor a folder with a readable {MANIFEST}."
        ) from error
    try:
        stored = json.loads(text)
        if stored["format_version"] > FORMAT_VERSION:
            raise BundleError(
                f"The bundle {folder} has format version {stored['format_version']}, "
                f"and this lungsdk reads up to {FORMAT_VERSION}. Upgrade lungsdk."
            )
        if not is_sealed(text, stored["digest"]):
            raise _damaged(folder, f"{MANIFEST} does not match its digest")
        return msgspec.convert(from_format_1(stored) if stored["format_version"] == 1 else stored, Manifest)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, msgspec.ValidationError) as error:
        raise _damaged(folder, f"{MANIFEST} is not a bundle's manifest") from error


def _damaged(folder: Path, cause: str) -> BundleError:
    return BundleError(f"The bundle {folder} is damaged: {cause}. Copy or install it again.")
