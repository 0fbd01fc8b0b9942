"""A bundle: a folder of checksummed graphs and the manifest that describes them. See docs/compiling.md."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lungsdk.errors import BundleError
from lungsdk_runtimes import Tensors

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
FIRST = "first"
SHIPPED = Path(__file__).with_name("models")
MAX_MANIFEST_BYTES = 2**24
UNSEALED = "0" * 64


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, model: str | os.PathLike[str]) -> "Bundle":
        """A shipped model by name, or a bundle folder. Every file is checked against the manifest."""
        path = SHIPPED / model if isinstance(model, str) and model in shipped_models() else Path(model)
        bundle = cls(path, _read_manifest(path))
        for name in bundle.manifest["files"]:
            bundle.read(name)
        return bundle

    def read(self, name: str) -> bytes:
        if not re.fullmatch(r"\w[\w.-]*", name) or name not in self.manifest["files"]:
            raise _damaged(self.path, f"{name!r} is not a file of its own folder")
        try:
            data = (self.path / name).read_bytes()
        except OSError as error:
            raise _damaged(self.path, f"{name} cannot be read ({error.strerror})") from error
        if sha256(data) != self.manifest["files"][name]:
            raise _damaged(self.path, f"{name} does not match its checksum")
        return data

    def first(self) -> "Bundle":
        """The bundle of a cascade's first model, which lies within this one."""
        first = Bundle.open(self.path / FIRST)
        if first.manifest["digest"] != self.manifest["cascade"]["digest"]:
            raise _damaged(self.path, f"{FIRST} is not the model that it was compiled with")
        return first

    def known_inputs(self) -> Tensors:
        return {
            port["name"]: np.frombuffer(self.read(port["known"]), "<f4").reshape(1, *port["shape"])
            for port in self.manifest["inputs"]
        }

    def identity(self) -> dict[str, str]:
        return {key: self.manifest[key] for key in ("name", "version", "digest")}


def shipped_models() -> list[str]:
    return sorted(manifest.parent.name for manifest in SHIPPED.glob(f"*/{MANIFEST}"))


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def seal(manifest: dict[str, Any]) -> bytes:
    """The manifest's text, holding the SHA-256 of that same text with zeros in the digest's place."""
    text = (json.dumps({**manifest, "digest": UNSEALED}, indent=1, allow_nan=False) + "\n").encode()
    return text.replace(UNSEALED.encode(), sha256(text).encode())


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        with (folder / MANIFEST).open("rb") as file:
            text = file.read(MAX_MANIFEST_BYTES)
    except OSError as error:
        raise BundleError(
            f"{folder} is neither a shipped model ({', '.join(shipped_models())}) "
            f"nor a folder with a readable {MANIFEST}."
        ) from error
    try:
        manifest = json.loads(text)
        if manifest["format_version"] > FORMAT_VERSION:
            raise BundleError(
                f"The bundle {folder} has format version {manifest['format_version']}, "
                f"and this lungsdk reads up to {FORMAT_VERSION}. Upgrade lungsdk."
            )
        intact = sha256(text.replace(manifest["digest"].encode(), UNSEALED.encode())) == manifest["digest"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise _damaged(folder, f"{MANIFEST} is not a bundle's manifest") from error
    if not intact:
        raise _damaged(folder, f"{MANIFEST} does not match its digest")
    return manifest


def _damaged(folder: Path, cause: str) -> BundleError:
    return BundleError(f"The bundle {folder} is damaged: {cause}. Copy or install it again.")
