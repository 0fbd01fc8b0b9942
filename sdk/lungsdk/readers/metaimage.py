"""A MetaImage, as ITK and Slicer save it (`.mha`, or `.mhd` with `.raw` or `.zraw`), as a CT volume."""

import math
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import metaimageio
import numpy as np
from metaimageio.reader import TAGS, TYPES

from lungsdk.core.errors import Refusal
from lungsdk.core.limits import MAX_VOLUME_HEADER_BYTES, check_volume
from lungsdk.imaging.volume import Volume
from lungsdk.readers.voxel_data import check_voxel_bytes, detached_file

HEADER = re.compile(rb".*?^[ \t]*ElementDataFile[ \t]*=[^\n]*\n?", re.DOTALL | re.MULTILINE | re.IGNORECASE)
FIELD = re.compile(r"^[ \t]*(\w+)[ \t]*=(.*)", re.MULTILINE)


def read_metaimage(path: Path) -> Volume:
    header = _header(path)
    stated = {name.lower(): value.strip() for name, value in FIELD.findall(header.decode(errors="replace"))}
    is_local = stated["elementdatafile"].upper() == "LOCAL"
    data = path if is_local else detached_file(path, stated["elementdatafile"])
    start = is_local * len(header) + max(0, int(stated.get("headersize", 0)))
    _check_voxels(stated, data, start)
    hu, fields = metaimageio.read(path) if header.isascii() else _read_detached(stated, data, start)

    def first(*synonyms: str) -> np.ndarray | None:
        return next((fields[name] for name in synonyms if name in fields), None)

    spacing, origin = first("ElementSpacing", "ElementSize"), first("Offset", "Position", "Origin")
    direction = first("TransformMatrix", "Orientation", "Rotation")
    if spacing is None:
        raise Refusal("bad_geometry", "The MetaImage does not give the size of its voxels")
    axes = (np.eye(3) if direction is None else direction) * spacing
    return Volume.from_voxels(hu, np.column_stack([axes, np.zeros(3) if origin is None else origin]))


def _header(path: Path) -> bytes:
    """The library gives a compressed file's header only once it has inflated the voxels, too late for the limits."""
    with path.open("rb") as file:
        header = HEADER.match(file.read(MAX_VOLUME_HEADER_BYTES))
    if not header:
        raise Refusal("corrupt_file", "The file has no MetaImage header")
    return header[0]


def _check_voxels(stated: dict[str, str], data: Path, start: int) -> None:
    sizes = [int(size) for size in stated["dimsize"].split()]
    if len(sizes) != 3 or int(stated.get("elementnumberofchannels", 1)) != 1:
        raise Refusal("no_series", "The MetaImage does not hold one grey volume")
    check_volume(*sizes[::-1])
    voxel = TYPES.get(stated["elementtype"].upper())
    if voxel is None:
        raise Refusal("unsupported_encoding", "The MetaImage's voxels are of a type that cannot be read")
    compressed = stated.get("compresseddata", "").upper() == "TRUE"
    check_voxel_bytes(data, start, math.prod(sizes) * np.dtype(voxel).itemsize, compressed)


def _read_detached(stated: dict[str, str], data: Path, start: int) -> tuple[np.ndarray, dict[str, Any]]:
    """The library counts a header's characters as bytes, so one accent would shift every voxel. It gets a new one."""
    names = {tag.lower() for tag in TAGS} - {"comment", "name", "headersize", "elementdatafile"}
    lines = [f"{name} = {value}" for name, value in stated.items() if name in names]
    lines += [f"HeaderSize = {start}", "ElementDataFile = LIST", str(data.absolute())]
    with TemporaryDirectory() as folder:
        header = Path(folder, "header.mhd")
        header.write_text("\n".join(lines), "utf-8")
        return metaimageio.read(header)
