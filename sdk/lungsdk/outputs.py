"""Where a case's files go, and writing each one whole or not at all."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lungsdk.errors import LungSDKError


def output_stem(name: str | None, content: bytes = b"") -> str:
    """The input's name made safe, and a hash of its whole path, so that inputs of one name never share a file."""
    if name is None:
        return f"image-{uuid.uuid4().hex[:12]}"
    path = Path(name).resolve()
    readable = re.sub(r"[^\w.-]+", "_", path.stem).strip(".-")[:48]
    return f"{readable}-{hashlib.sha256(os.fsencode(path) + content).hexdigest()[:12]}"


def write_whole(path: Path, data: bytes, private: bool = True) -> Path:
    with writing_whole(path, private) as file:
        file.write(data)
    return path


@contextmanager
def writing_whole(path: Path, private: bool = True) -> Iterator[BinaryIO]:
    """Once this ends, the file outlasts a power cut. A `private` one, which may show a patient, is its owner's only."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        if not path.parent.is_dir():
            path.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
            _sync(path.parent.parent)
        partial.touch(0o600 if private else 0o666)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        _sync(path.parent)
    except OSError as error:
        raise LungSDKError(f"Cannot write {path.name} to {path.parent}: {error.strerror}.") from error


def _sync(folder: Path) -> None:
    """Makes a new name last. Windows and some network shares cannot do it, and keep a journal instead."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
