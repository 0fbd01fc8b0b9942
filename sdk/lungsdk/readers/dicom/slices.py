"""Where a DICOM instance's CT slices lie, and their HU. An enhanced instance holds many."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.readers.dicom.instance import Dicom, numbers
from lungsdk.readers.dicom.luts import modality_values, padding_mask

AIR_HU = -1024


@dataclass(frozen=True)
class Slice:
    origin: tuple[float, ...]
    orientation: tuple[float, ...]  # along a row, then down a column
    spacing: tuple[float, ...]  # between rows, then between columns
    shape: tuple[int, int]
    thickness: float
    series: str
    file: Path | Dataset
    frame: int = 0
    acquisition: str = ""


def may_be_ct(dicom: Dicom) -> bool:
    return dicom.text("Modality").upper() in ("CT", "")


def is_ct_slice(dicom: Dicom) -> bool:
    return may_be_ct(dicom) and "LOCALIZER" not in dicom.text("ImageType").upper()


def slices_of(dicom: Dicom, file: Path | Dataset) -> list[Slice]:
    """Nothing for what a series' folder also holds: scouts, reports, screen captures and other modalities."""
    if not is_ct_slice(dicom):
        return []
    slices = []
    for frame in range(dicom.frames):
        origin = numbers(_group(dicom, frame, "PlanePositionSequence").get("ImagePositionPatient"))
        orientation = numbers(_group(dicom, frame, "PlaneOrientationSequence").get("ImageOrientationPatient"))
        measures = _group(dicom, frame, "PixelMeasuresSequence")
        spacing, thickness = numbers(measures.get("PixelSpacing")), numbers(measures.get("SliceThickness"))
        if (len(origin), len(orientation), len(spacing)) == (3, 6, 2):
            shape = (dicom.header.Rows, dicom.header.Columns)
            geometry = (tuple(origin), tuple(orientation), tuple(spacing), shape, max(thickness, default=0))
            slices.append(
                Slice(*geometry, dicom.text("SeriesInstanceUID"), file, frame, dicom.text("AcquisitionNumber"))
            )
    return slices


class Hounsfield:
    """A decoded slice. Indexing it gives that part in HU, so only what a window covers is ever converted."""

    def __init__(self, dicom: Dicom, frame: int) -> None:
        with refusing_damage():
            self._dicom, self._stored = dicom, dicom.pixels(frame)
            self._transform = _group(dicom, frame, "PixelValueTransformationSequence")
        if self._stored.ndim != 2:
            raise Refusal("wrong_modality", "The slices are in colour, so they hold no HU")

    def __getitem__(self, part: tuple[slice, slice]) -> np.ndarray:
        with refusing_damage():
            hu = modality_values(self._dicom, self._stored[part].astype(np.float32), self._transform)
            if (padding := padding_mask(self._dicom.header, self._stored[part])) is not None:
                hu[padding] = AIR_HU
            return hu


def _group(dicom: Dicom, frame: int, keyword: str) -> Dataset:
    """The data set that holds a functional group's elements: the frame's own, the shared one, or the top level."""
    for holder, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        if (groups := dicom.header.get(holder)) and (group := groups[index].get(keyword)):
            return group[0]
    return dicom.header
