"""The one path from a file, a pydicom Dataset or an array to a `Film`. Training reads through it too."""

import os
from functools import partial
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.imaging.exposure import developed, with_own_window
from lungsdk.imaging.film import Film, Reduction
from lungsdk.imaging.shrinking import Shrunk, shrink_reduced, shrink_stored
from lungsdk.readers.dicom.acquisition import read_acquisition
from lungsdk.readers.dicom.instance import Dicom
from lungsdk.readers.dicom.luts import PADDING, blacken_padding, brightness
from lungsdk.readers.dicom.suitability import check_chest_film
from lungsdk.readers.file_types import JSRT_SIDE, check_file_size, file_format
from lungsdk.readers.raster import read_raster, to_grey

SPARE_PIXELS = 384  # decoded beyond the grid's side, which keeps a score within 0.02 of the whole film's
type FilmSource = str | os.PathLike[str] | Dataset | np.ndarray


def read_film(source: FilmSource, grid: int | None = None) -> Film:
    """Raises `Refusal` if the source cannot be read, or its header says that it is no adult's frontal chest film.

    With the side of a model's `grid`, the film may come already shrunk for it.
    """
    if isinstance(source, np.ndarray):
        return Film(to_grey(source))
    if isinstance(source, Dataset):
        return _dicom_film(Dicom(source), grid)
    path = Path(source)
    with refusing_damage():
        kind = file_format(path)
        if kind == "dicom":
            return _dicom_film(Dicom.open(path), grid)
        if kind == "nifti":
            raise Refusal("wrong_modality", "This is a NIfTI volume, not an X-ray film")
        if kind == "jsrt":
            return Film(np.fromfile(path, ">u2").astype(np.uint16).reshape(JSRT_SIDE, JSRT_SIDE), np.negative)
        if path.is_dir():
            with os.scandir(path):  # a folder that cannot be listed says so
                raise Refusal("no_image", "This is a folder, and no film was taken from it")
        if kind is None:
            raise Refusal("unknown_format", "The file is empty or damaged, or of another format")
        check_file_size(path)
        return Film(read_raster(path, kind))


def read_picture(path: Path, unwindowed: bool) -> Film:
    """For a person to look at, whatever its header says that it shows."""
    with refusing_damage():
        film = _dicom_film(Dicom.open(path), checked=False) if file_format(path) == "dicom" else read_film(path)
    if not unwindowed:
        return film
    acquisition = film.read_acquisition()
    return with_own_window(developed(film, acquisition), acquisition)


def _dicom_film(dicom: Dicom, grid: int | None = None, checked: bool = True) -> Film:
    with refusing_damage():
        source = dicom.source()
    try:
        with refusing_damage():
            dicom.check_is_image()
            if checked:
                check_chest_film(dicom)
            film = partial(Film, source=source, read_acquisition=partial(read_acquisition, dicom))
            if grid and (shrunk := _shrunk(dicom, grid)):
                reduction = Reduction(shrunk.region, partial(_dicom_film, dicom))
                return film(shrunk.means, partial(_apply_luts, dicom), reduction=reduction)
            pixels = dicom.pixels()
            if dicom.text("PhotometricInterpretation") == "PALETTE COLOR":
                pixels = apply_color_lut(pixels, dicom.header)
            if pixels.ndim == 3:
                # Compressed YBR_FULL comes back as it is stored, with brightness first. All else is RGB.
                stored_ybr = (
                    dicom.text("PhotometricInterpretation").startswith("YBR_FULL") and dicom.syntax.is_compressed
                )
                return film(to_grey(pixels[..., 0] if stored_ybr else pixels))
            return film(blacken_padding(dicom, to_grey(pixels)), partial(_apply_luts, dicom))
    except Refusal as refusal:
        refusal.source = source
        raise


def _shrunk(dicom: Dicom, grid: int) -> Shrunk | None:
    """The film's block means, where they can be had for less than all its pixels cost."""
    header = dicom.header
    # Means would blur a padding value, or a palette's indices, into others.
    if not dicom.text("PhotometricInterpretation").startswith("MONOCHROME") or any(map(header.__contains__, PADDING)):
        return None
    shape = (header.Rows, header.Columns)
    if dicom.is_plain_grey and header.BitsAllocated > 8:  # bytes may be swapped across the ends of rows
        with dicom.native() as stored:
            return shrink_stored(stored.rows, shape, grid)
    levels = max(1, min(shape) // (grid + SPARE_PIXELS)).bit_length() - 1
    reduced = dicom.reduced(levels)
    return None if reduced is None else shrink_reduced(reduced, 2**levels, shape, grid)


def _apply_luts(dicom: Dicom, stored: np.ndarray) -> np.ndarray:
    with refusing_damage():
        return brightness(dicom, stored)
