"""All that is read from a case's own files. These jobs run in the worker process, where they can safely fail."""

import hashlib
import io
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image
from pydicom import Dataset

from lungsdk.api import Model
from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.core.identity import sha256
from lungsdk.core.limits import MAX_FILE_BYTES
from lungsdk.core.result import Result
from lungsdk.readers.dicom.instance import Dicom
from lungsdk.readers.dicom.patient import header_text, identify, read_header
from lungsdk.readers.folders import files_in
from lungsdk.writers.pictures import screen_sized


@dataclass(frozen=True)
class Preview:
    jpeg: bytes
    size: tuple[int, int]  # of the image itself, in whose pixels the findings' regions are


@dataclass(frozen=True)
class Examined:
    """A result that is not yet filed. The last three fields are empty unless the case is one file."""

    result: Result
    patient: dict[str, str] = field(default_factory=lambda: identify(Dataset()))
    files: dict[str, bytes] = field(default_factory=dict)
    preview: Preview | None = None
    stamp: str = ""  # the file's size and times, which spare reading it again
    content: str = ""  # the hash of the file
    pixels: str = ""  # the hash of its pixel data, as that is stored


@dataclass(frozen=True)
class Recognised:
    """The file is one that has been assessed."""

    stamp: str
    content: str


def examine_file(model: Model, name: str, dicom: bool, known: Mapping[str, str]) -> Examined | Recognised:
    """`known` gives the last stamp of each content whose result still holds."""
    stamp = _stamp(name)
    content = next((each for each, seen in known.items() if stamp and seen == stamp), None) or _hash(name, stamp)
    if content in known:
        return Recognised(stamp, content)
    header = read_header(Path(name))
    examined = replace(_examine(model, name, header, dicom, {}), pixels=_pixel_hash(header) or content)
    if _stamp(name) != stamp:  # written to meanwhile, so the header and the pixels may be two patients'
        raise Refusal("unreadable_file", "The file was being written as it was read")
    return replace(examined, stamp=stamp, content=content)


def examine_source(model: Model, source: Any, dicom: bool, options: dict[str, Any]) -> Examined:
    """A series, a row, or an image with a mask."""
    examined = _examine(model, source, Dataset(), dicom, options)
    path, series = Path(examined.result.input or ""), (examined.result.source or {}).get("series_uid")
    headers = map(read_header, files_in(path)) if series else ()
    in_series = (header for header in headers if header_text(header, "SeriesInstanceUID") == series)
    return replace(examined, patient=identify(next(in_series, None) or read_header(path)), stamp=_stamp(str(path)))


def read_patient(model: Model, name: str) -> dict[str, str]:
    return identify(read_header(Path(name)))


def is_unchanged(name: str, stamp: str, content: str) -> bool:
    """Whether the file is still the one that had this stamp, or this hash."""
    now = _stamp(name)
    return bool(now) and (now == stamp or _hash(name, now) == content)


def decoded_hash(model: Model, path: Path, content: str) -> str:
    """Of the film's pixels in any transfer syntax. It is `content` if they cannot be had from that very file."""
    try:
        with refusing_damage():
            pixels = Dicom.open(path).pixels() if sha256(path.read_bytes()) == content else None
    except Refusal:
        return content
    return content if pixels is None else sha256(pixels.astype(np.float32).tobytes())


def _examine(model: Model, source: Any, header: Dataset, dicom: bool, options: dict[str, Any]) -> Examined:
    assessment, files = model.render(model.assess(source, **options), dicom)
    picture = model.task.preview(assessment)
    return Examined(assessment.result, identify(header), files, _preview(picture) if picture else None)


def _preview(picture: Image) -> Preview:
    encoded = io.BytesIO()
    screen_sized(picture).save(encoded, "JPEG", quality=88)
    return Preview(encoded.getvalue(), picture.size)


def _pixel_hash(header: Dataset) -> str:
    try:
        with refusing_damage():
            return sha256(header.PixelData)
    except Refusal:
        return ""


def _stamp(name: str) -> str:
    """Empty for all but a file of a size that may be read."""
    try:
        status = Path(name).stat()
    except OSError:
        return ""
    readable = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}" if readable else ""


def _hash(name: str, stamp: str) -> str:
    try:
        with Path(name if stamp else os.devnull).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""  # assessing it will give the reason
