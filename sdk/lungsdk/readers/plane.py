"""One CT slice or crop in HU, and a mask to go with it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.imaging.hounsfield import has_intercept_twice, lacks_intercept
from lungsdk.readers.dicom.instance import Dicom, numbers
from lungsdk.readers.dicom.slices import Hounsfield, is_ct_slice
from lungsdk.readers.file_types import file_format
from lungsdk.readers.film import read_film
from lungsdk.readers.raster import to_grey

BLACK_HU, WHITE_HU = -1000, 400  # what an 8-bit picture is taken to span


@dataclass(frozen=True)
class Picture:
    """`spacing` is between rows and between columns, in mm, where the file says."""

    pixels: np.ndarray
    spacing: tuple[float, ...] | None = None
    source: dict[str, str | None] | None = None


def read_plane(source: Any) -> Picture:
    """From a DICOM slice, an 8-bit picture, or an array or `.npy` file that holds either bytes or HU."""
    with refusing_damage():
        if isinstance(source, Dataset):
            plane = _dicom_plane(Dicom(source))
        elif isinstance(source, str | os.PathLike) and file_format(Path(source)) == "dicom":
            plane = _dicom_plane(Dicom.open(Path(source)))
        else:
            plane = Picture(_hounsfield(*_stored(source)))
    low, high = plane.pixels.min(), plane.pixels.max()
    has_no_air, is_scaled = low > -50 and high > WHITE_HU, 0 <= low <= high <= 255
    if has_no_air or is_scaled or lacks_intercept(plane.pixels) or has_intercept_twice(plane.pixels):
        raise Refusal("not_hounsfield", "The values are neither HU nor those of an 8-bit picture")
    if np.ptp(plane.pixels) < 20:
        raise Refusal("no_image", "The picture is blank")
    return plane


def read_mask(source: Any, shape: tuple[int, ...]) -> np.ndarray:
    """True above half of the mask's own greatest value, so that 0 and 1, 0 and 255, and JPEG all read alike."""
    try:
        with refusing_damage():
            values, _ = _stored(source)
    except Refusal as refusal:
        raise Refusal(refusal.code, f"The mask cannot be read: {refusal.cause.lower()}") from refusal
    if values.shape != shape:
        raise Refusal("invalid_mask", f"The mask is shaped {values.shape}, and the slice {shape}")
    mask = values > float(values.max()) / 2 if len(np.unique(values)) > 16 or values.max() > 127 else values > 0
    if not 0 < mask.mean() <= 0.5:
        raise Refusal("invalid_mask", "The mask is empty, or covers most of the slice")
    return mask


def to_bytes(hu: np.ndarray) -> np.ndarray:
    return np.rint(((hu - BLACK_HU) * (255 / (WHITE_HU - BLACK_HU))).clip(0, 255)).astype(np.uint8)


def _stored(source: Any) -> tuple[np.ndarray, bool]:
    """Grey values, and whether they had 8 bits."""
    if not isinstance(source, str | os.PathLike):
        values = np.asarray(source)
    elif Path(source).suffix.lower() == ".npy":
        values = np.load(source, mmap_mode="r")
    else:
        values = read_film(source).pixels
    return to_grey(values), values.dtype == np.uint8


def _hounsfield(values: np.ndarray, is_bytes: bool) -> np.ndarray:
    values = values.astype(np.float32)
    return values * np.float32((WHITE_HU - BLACK_HU) / 255) + BLACK_HU if is_bytes else values


def _dicom_plane(dicom: Dicom) -> Picture:
    dicom.check_is_image()
    if not is_ct_slice(dicom):
        raise Refusal("wrong_modality", "This image is not a CT slice")
    if dicom.frames > 1:
        raise Refusal("several_frames", f"The file holds {dicom.frames} frames")
    spacing = tuple(numbers(dicom.header.get("PixelSpacing")))
    usable = len(spacing) == 2 and 0.05 < min(spacing) <= max(spacing) < 5
    return Picture(Hounsfield(dicom, 0)[:, :], spacing if usable else None, dicom.source())
