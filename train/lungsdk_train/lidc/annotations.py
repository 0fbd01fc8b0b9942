"""The readers' outlines in LIDC's XML, and the nodules that they agree on."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist

from lungsdk.core.errors import DataError
from lungsdk.imaging.volume import Volume

SAME_NODULE_OVERLAP = 0.1  # of the smaller outline


@dataclass(frozen=True)
class Reading:
    """One reader's nodule. `voxels` are flat indices into the volume."""

    reader: int
    voxels: np.ndarray
    malignancy: int
    diameter_mm: float


@dataclass(frozen=True)
class Nodule:
    voxels: np.ndarray  # (n, 3) as slice, row, column: those that half or more of its readers included
    ratings: list[int]
    diameter_mm: float


def series_of(path: Path) -> str | None:
    """The UID of the CT series that an XML file annotates. The set also holds files for X-rays."""
    try:
        return (ElementTree.parse(path).findtext("{*}ResponseHeader/{*}SeriesInstanceUid") or "").strip() or None
    except ElementTree.ParseError:
        return None


def read_nodules(path: Path, volume: Volume) -> list[Nodule]:
    try:
        readings = [
            _reading(reader, nodule, volume)
            for reader, session in enumerate(ElementTree.parse(path).iterfind("{*}readingSession"))
            for nodule in session.iterfind("{*}unblindedReadNodule")
            if (nodule.findtext("{*}characteristics/{*}malignancy") or "").strip() in set("12345")  # else under 3 mm
        ]
    except (ValueError, TypeError) as error:
        raise DataError(f"{path} holds an outline that does not fit its series.") from error
    readings = [reading for reading in readings if len(reading.voxels)]
    if not readings:
        return []
    _, groups = connected_components(np.array([[_same(one, other) for one in readings] for other in readings]))
    return [_agreed([readings[at] for at in np.flatnonzero(groups == each)], volume) for each in np.unique(groups)]


def _reading(reader: int, nodule: ElementTree.Element, volume: Volume) -> Reading:
    sections: dict[int, np.ndarray] = {}
    diameter = 0.0
    # Holes come last, so that they are cut from every outline of their slice.
    for roi in sorted(nodule.iterfind("{*}roi"), key=_is_hole):
        distances = np.abs(volume.origins[:, 2] - float(roi.findtext("{*}imageZposition", "")))
        if distances.min() > 0.1:
            raise ValueError("no slice lies there")
        edge = np.array(
            [[float(at.findtext(f"{{*}}{axis}Coord", "")) for axis in "xy"] for at in roi.iterfind("{*}edgeMap")]
        )
        section = sections.setdefault(int(distances.argmin()), np.zeros(volume.shape[1:], np.uint8))
        cv2.fillPoly(section, [edge.astype(np.int32)], (int(not _is_hole(roi)),))
        cv2.polylines(section, [edge.astype(np.int32)], True, (0,))  # LIDC's contours run just outside the nodule
        diameter = max(diameter, pdist(edge[:, ::-1] @ volume.steps).max(initial=0))
    voxels = np.concatenate([np.flatnonzero(section) + index * section.size for index, section in sections.items()])
    return Reading(reader, voxels, int(nodule.findtext("{*}characteristics/{*}malignancy", "")), diameter)


def _is_hole(roi: ElementTree.Element) -> bool:
    return roi.findtext("{*}inclusion", "").strip().upper() == "FALSE"


def _same(one: Reading, other: Reading) -> bool:
    shared = len(np.intersect1d(one.voxels, other.voxels))
    return one.reader != other.reader and shared >= SAME_NODULE_OVERLAP * min(len(one.voxels), len(other.voxels))


def _agreed(readings: list[Reading], volume: Volume) -> Nodule:
    voxels, votes = np.unique(np.concatenate([each.voxels for each in readings]), return_counts=True)
    half_of_readers = len({each.reader for each in readings}) / 2
    agreed = voxels[votes >= min(half_of_readers, int(votes.max()))]
    return Nodule(
        np.transpose(np.unravel_index(agreed, volume.shape)),
        [each.malignancy for each in readings],
        float(np.mean([each.diameter_mm for each in readings])),
    )
