"""Makers of DICOM files, for the benchmarks and the tests."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_modality_lut, apply_voi_lut

ENCODERS: dict[uid.UID, Callable[[np.ndarray], Any]] = {
    uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True),
    uid.JPEGExtended12Bit: lambda pixels: imagecodecs.jpeg8_encode(pixels, 95, bitspersample=12),
    uid.JPEGBaseline8Bit: lambda pixels: imagecodecs.jpeg8_encode(pixels, 95),
    uid.HTJ2KLossless: lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True),
}


def plain_brightness(dataset: Dataset) -> np.ndarray:
    """The textbook path: pydicom's decoder and LUTs on every pixel."""
    shown = apply_voi_lut(apply_modality_lut(dataset.pixel_array, dataset), dataset).astype(float)
    return -shown if dataset.PhotometricInterpretation == "MONOCHROME1" else shown


def shown_pixels(path: Path, size: tuple[int, int]) -> np.ndarray:
    small = np.asarray(Image.fromarray(plain_brightness(pydicom.dcmread(path)).astype("f4")).resize(size))
    return np.rint((small - small.min()) / np.ptp(small) * 4095).astype(np.uint16)


def item(**elements: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
    return dataset


def dicom(pixels: np.ndarray, syntax: uid.UID = uid.ExplicitVRLittleEndian, **elements: Any) -> Dataset:
    bits = 8 * pixels.itemsize
    stored = elements.get("BitsStored", bits)
    defaults = {
        "SOPClassUID": uid.ComputedRadiographyImageStorage,
        "SOPInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": "1.2.3.4",
        "PatientName": "Private^Name",
        "Modality": "CR",
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": bits,
        "BitsStored": stored,
        "HighBit": stored - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
    }
    dataset = item(**defaults | elements)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax == uid.RLELossless else syntax
    if syntax in ENCODERS:
        words = pixels if syntax in uid.JPEG2000TransferSyntaxes else pixels.view(f"u{pixels.itemsize}")
        dataset.add_new("PixelData", "OB", encapsulate([bytes(ENCODERS[syntax](words))], fragments_per_frame=3))
    else:
        order: Any = ">" if syntax == uid.ExplicitVRBigEndian else "<"
        dataset.add_new(
            "PixelData", "OW" if bits > 8 else "OB", pixels.astype(pixels.dtype.newbyteorder(order)).tobytes()
        )
    if syntax == uid.RLELossless:
        dataset.compress(syntax, encoding_plugin="pydicom")
    return dataset


def save(dataset: Dataset, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def ct_slices(
    hu_at: Callable[[np.ndarray], np.ndarray],
    origins: Any,
    orientation: Sequence[float] = (1, 0, 0, 0, 1, 0),
    spacing: Sequence[float] = (0.8, 0.7),
    shape: Sequence[int] = (90, 100),
    **elements: Any,
) -> list[Dataset]:
    """One Dataset for each origin, holding `hu_at` of each pixel's position (..., 3)."""
    steps = np.array([np.multiply(orientation[3:], spacing[0]), np.multiply(orientation[:3], spacing[1])])
    offsets = np.moveaxis(np.indices(shape), 0, -1) @ steps
    elements |= {"Modality": "CT", "SOPClassUID": uid.CTImageStorage, "RescaleSlope": 1, "RescaleIntercept": -1024}
    return [
        dicom(
            np.rint(hu_at(offsets + origin) + 1024).astype(np.int16),
            ImagePositionPatient=np.round(origin, 5).tolist(),
            ImageOrientationPatient=np.round(orientation, 7).tolist(),
            PixelSpacing=list(spacing),
            **elements,
        )
        for origin in origins
    ]


def save_series(datasets: list[Dataset], folder: Path) -> Path:
    """Under names whose order says nothing."""
    for number, dataset in zip(np.random.default_rng(0).permutation(len(datasets)), datasets, strict=True):
        save(dataset, folder / f"IM{number}")
    return folder
