"""What a film's header says beyond its LUTs: shutters, raw values, pixel spacing and which way the patient faces."""

from contextlib import suppress
from functools import partial

import numpy as np
from PIL import Image, ImageDraw
from pydicom import Dataset, uid

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.imaging.exposure import attenuation
from lungsdk.imaging.film import Acquisition
from lungsdk.readers.dicom.instance import Dicom, numbers
from lungsdk.readers.dicom.luts import brightness, modality_values

SPACING_MM = (0.02, 2.5)  # what a chest film can have
EDGES = ("LeftVertical", "UpperHorizontal", "RightVertical", "LowerHorizontal")


def read_acquisition(dicom: Dicom) -> Acquisition:
    with refusing_damage():
        header = dicom.header
        is_grey = dicom.text("PhotometricInterpretation").startswith("MONOCHROME")
        is_windowed = "WindowWidth" in header or "VOILUTSequence" in header
        is_raw = is_grey and _is_for_processing(dicom)
        return Acquisition(
            unwindowed=partial(brightness, dicom, windowed=False) if is_grey and is_windowed else None,
            develop=partial(_developed, dicom) if is_raw else None,
            opening=_opening(header, dicom.text("ShutterShape")) if "ShutterShape" in header else None,
            spacing_mm=_spacing_mm(header),
            side_at_right={"L": "left", "R": "right"}.get(dicom.text("PatientOrientation").lstrip("['")[:1]),
        )


def _is_for_processing(dicom: Dicom) -> bool:
    is_raw_class = dicom.text("SOPClassUID") == uid.DigitalXRayImageStorageForProcessing
    return is_raw_class or dicom.text("PresentationIntentType") == "FOR PROCESSING"


def _developed(dicom: Dicom, stored: np.ndarray) -> np.ndarray:
    """Raw values as a film shows them: by their logarithm, with bones white."""
    relationship = dicom.text("PixelIntensityRelationship")
    if relationship not in ("LIN", "LOG"):
        raise Refusal("unprocessed", "The file holds raw detector values, and does not say on what scale")
    with refusing_damage():
        rises_with_dose = dicom.header.get("PixelIntensityRelationshipSign") != -1
        values = stored.astype(np.float32)
        if relationship == "LOG":
            return -values if rises_with_dose else values
        if rises_with_dose:
            return attenuation(modality_values(dicom, values, dicom.header))
        return attenuation(2**dicom.header.BitsStored - 1 - values)


def _opening(header: Dataset, shapes: str) -> np.ndarray | None:
    """Where every shutter lets the film show. None if they hide nothing, or everything, as unset ones do."""
    size, edges = (header.Columns, header.Rows), [_values(header, f"Shutter{edge}Edge") for edge in EDGES]
    outlines: list[tuple[str, list[float]]] = []
    # DICOM counts rows and columns from 1, and gives a point's row first.
    if "RECTANGULAR" in shapes and all(edges):
        (left, right), (top, bottom) = (sorted(edge[0] - 1 for edge in edges[axis::2]) for axis in (0, 1))
        if left > 1 or top > 1 or right < size[0] - 2 or bottom < size[1] - 2:
            outlines.append(("rectangle", [left, top, right, bottom]))
    circle = _values(header, "CenterOfCircularShutter") + _values(header, "RadiusOfCircularShutter")
    if "CIRCULAR" in shapes and len(circle) == 3:
        y, x, radius = circle[0] - 1, circle[1] - 1, min(abs(circle[2]), 2 * max(size))
        outlines.append(("ellipse", [x - radius, y - radius, x + radius, y + radius]))
    vertices = _values(header, "VerticesOfThePolygonalShutter")
    if "POLYGONAL" in shapes and len(vertices) >= 6 and not len(vertices) % 2:
        outlines.append(("polygon", [value - 1 for value in reversed(vertices)]))
    if not outlines:
        return None
    opening = np.logical_and.reduce([_filled(size, *outline) for outline in outlines])
    return opening if 0.01 < opening.mean() < 1 else None


def _filled(size: tuple[int, int], shape: str, points: list[float]) -> np.ndarray:
    mask, reach = Image.new("1", size), 4 * max(size)
    getattr(ImageDraw.Draw(mask), shape)(np.clip(points, -reach, reach).tolist(), fill=1)
    return np.asarray(mask)


def _spacing_mm(header: Dataset) -> tuple[float, float] | None:
    """Across and down."""
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        spacing = _values(header, keyword)
        if len(spacing) == 2 and all(SPACING_MM[0] <= each <= SPACING_MM[1] for each in spacing):
            return spacing[1], spacing[0]
    return None


def _values(header: Dataset, keyword: str) -> list[float]:
    """None of these elements is needed for a score, so one that is malformed counts as absent."""
    with suppress(ValueError, TypeError):
        return numbers(header.get(keyword))
    return []
