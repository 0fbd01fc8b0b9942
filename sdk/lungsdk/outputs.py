"""Where a case's files go, and writing each one whole or not at all."""

import hashlib
import os
import re
import uuid
from pathlib import Path

from lungsdk.errors import LungSDKError


def output_stem(name: str | None, content: bytes = b"") -> str:
    """The input's name made safe, and a hash of its whole path, so that inputs of one name never share a file."""
    if name is None:
        return f"image-{uuid.uuid4().hex[:12]}"
    path = Path(name).resolve()
    readable = re.sub(r"[^\w.-]+", "_", path.stem).strip(".-")[:48]
    return f"{readable}-{hashlib.sha256(os.fsencode(path) + content).hexdigest()[:12]}"


def write_whole(path: Path, data: bytes, private: bool = True) -> Path:
    """A `private` file, which may show a patient, can be read by its owner only."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(0o600 if private else 0o666)
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())  # or a power cut could leave an empty file under the final name
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise LungSDKError(f"Cannot write to {path.parent}: {error.strerror}.") from error
    return path
