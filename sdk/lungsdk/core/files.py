"""Writing a file whole or not at all, and the names by which lungsdk knows its own."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lungsdk.core.errors import LungSDKError

PICTURE_SUFFIX, MASK_SUFFIX, DICOM_SUFFIX = OUTPUT_SUFFIXES = (".marked.png", ".mask.nii.gz", ".lungsdk.dcm")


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
