"""An NRRD file, as Slicer and ITK save it (`.nrrd`, or `.nhdr` with its data file), as a CT volume."""

import math
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from nrrd.reader import _determine_datatype

from lungsdk.core.errors import Refusal
from lungsdk.core.limits import check_volume
from lungsdk.imaging.volume import Volume
from lungsdk.readers.voxel_data import check_voxel_bytes, detached_file

SIGNS_TO_LPS = {
    **dict.fromkeys(("left-posterior-superior", "lps"), (1, 1, 1)),
    **dict.fromkeys(("right-anterior-superior", "ras"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (1, -1, 1)),
}
MILLIMETRES = {"m": 1000, "cm": 10, "um": 0.001, "microns": 0.001}
IS_COMPRESSED = {"raw": False, "gzip": True, "gz": True}


def read_nrrd(path: Path) -> Volume:
    with path.open("rb") as file:
        header = nrrd.read_header(line.decode(errors="replace") for line in file)  # pynrrd would drop a name's accents
        shape, affine = _geometry(header)
        _check_data(path, file.tell(), header, math.prod(shape))
        return Volume.from_voxels(nrrd.read_data(header, file, str(path), "C").reshape(shape), affine)


def _geometry(header: dict[str, Any]) -> tuple[list[int], np.ndarray]:
    """The shape (slices, rows, columns), and the affine to LPS."""
    signs = SIGNS_TO_LPS.get(header.get("space", "").lower())
    sizes = header["sizes"].tolist()
    if sum(size > 1 for size in sizes) != 3:
        raise Refusal("no_series", "The NRRD file does not hold one grey volume")
    if not signs or "space directions" not in header:
        raise Refusal("bad_geometry", "The NRRD file does not say how it lies in the patient")
    shape = [size for size in reversed(sizes) if size > 1]
    check_volume(*shape)
    axes = [axis for axis, size in zip(header["space directions"], sizes, strict=True) if size > 1]
    units = [MILLIMETRES.get(unit, 1) for unit in header.get("space units", ["mm"] * 3)]
    return shape, np.diag(np.multiply(signs, units)) @ np.column_stack([*axes, header.get("space origin", np.zeros(3))])


def _check_data(path: Path, start: int, header: dict[str, Any], voxels: int) -> None:
    def field(name: str, default: Any) -> Any:
        return header.get(name.replace(" ", ""), header.get(name, default))

    compressed, skipped = IS_COMPRESSED.get(header["encoding"]), field("byte skip", 0)
    if compressed is None or field("line skip", 0) or (compressed and skipped):
        raise Refusal("unsupported_encoding", "The NRRD file's voxels are neither raw nor plain gzip")
    if name := field("data file", None):
        path, start = detached_file(path, name), 0
    size = voxels * _determine_datatype(header).itemsize
    at_the_end = max(start, path.stat().st_size - size)
    check_voxel_bytes(path, at_the_end if skipped < 0 else start + skipped, size, compressed)
