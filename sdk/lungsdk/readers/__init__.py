"""The one path from a file, a pydicom Dataset or an array to a `Film`. Training reads through it too."""

import os
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut

from lungsdk.errors import Refusal, refusing_damage
from lungsdk.film import Film, Reduction
from lungsdk.readers.dicom import Dicom
from lungsdk.readers.formats import JSRT_SIDE, check_file_size, file_format
from lungsdk.readers.raster import read_raster, to_grey
from lungsdk.readers.suitability import check_chest_film
from lungsdk.readers.tone import PADDING, blacken_padding, brightness

SPARE_PIXELS = 384  # decoded beyond the grid's side. With half as many, a score can move by over 0.02
FilmSource: TypeAlias = str | os.PathLike[str] | Dataset | np.ndarray


def read_film(source: FilmSource, grid: int | None = None) -> Film:
    """Raises `Refusal` if the source cannot be read, or its header says that it is no adult's frontal chest film.

    With the side of a model's `grid`, detail that is too fine for it may be left undecoded.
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


def _dicom_film(dicom: Dicom, grid: int | None = None) -> Film:
    with refusing_damage():
        source = dicom.source()
    try:
        with refusing_damage():
            dicom.check_is_image()
            check_chest_film(dicom)
            if grid and (reduced := _reduced_film(dicom, grid)):
                return reduced
            pixels = dicom.pixels()
            if dicom.text("PhotometricInterpretation") == "PALETTE COLOR":
                pixels = apply_color_lut(pixels, dicom.header)
            if pixels.ndim == 3:
                # Compressed YBR_FULL comes back as it is stored, with brightness first. All else is RGB.
                stored_ybr = (
                    dicom.text("PhotometricInterpretation").startswith("YBR_FULL") and dicom.syntax.is_compressed
                )
                return Film(to_grey(pixels[..., 0] if stored_ybr else pixels), source=source)
            return Film(blacken_padding(dicom, to_grey(pixels)), partial(_tone, dicom), source)
    except Refusal as refusal:
        refusal.source = source
        raise


def _reduced_film(dicom: Dicom, grid: int) -> Film | None:
    header = dicom.header
    shape = (header.Rows, header.Columns)
    levels = max(1, min(shape) // (grid + SPARE_PIXELS)).bit_length() - 1
    # Smoothing would blur a padding value, or a palette's indices, into others.
    is_plain = dicom.text("PhotometricInterpretation").startswith("MONOCHROME") and not any(
        map(header.__contains__, PADDING)
    )
    if not is_plain or (pixels := dicom.reduced(levels)) is None:
        return None
    read_whole = cache(partial(_dicom_film, dicom))  # a bordered film's grid and its overlay both ask for it
    return Film(pixels, partial(_tone, dicom), dicom.source(), Reduction(2**levels, shape, read_whole))


def _tone(dicom: Dicom, stored: np.ndarray) -> np.ndarray:
    with refusing_damage():
        return brightness(dicom, stored)
