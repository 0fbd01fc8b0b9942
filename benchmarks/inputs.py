"""The benchmarks' files, made from the demo film and a drawn lung."""

from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import uid

from lungsdk.cli import demo_film
from support.dicoms import ct_slices, dicom, save, save_series, shown_pixels

FORMS = {
    "uncompressed": uid.ExplicitVRLittleEndian,
    "implicit VR": uid.ImplicitVRLittleEndian,
    "big-endian": uid.ExplicitVRBigEndian,
    "deflated": uid.DeflatedExplicitVRLittleEndian,
    "RLE": uid.RLELossless,
    "JPEG baseline": uid.JPEGBaseline8Bit,
    "JPEG lossless": uid.JPEGLosslessSV1,
    "JPEG-LS": uid.JPEGLSLossless,
    "JPEG 2000": uid.JPEG2000Lossless,
    "HTJ2K": uid.HTJ2KLossless,
}
NODULE_MM = (180.0, 180.0, 60.0)


def films(folder: Path, side: int) -> dict[str, Path]:
    """One film in each form. It gets a detector's noise, which resizing would have smoothed away."""
    noise = np.random.default_rng(0).normal(0, 6, (side, side))
    pixels = (shown_pixels(demo_film(), (side, side)) + noise).clip(0, 4095).astype(np.uint16)
    in_bytes, made = (pixels >> 4).astype(np.uint8), {}
    for name, syntax in FORMS.items():
        stored, bits = (in_bytes, 8) if syntax == uid.JPEGBaseline8Bit else (pixels, 12)
        window = {"WindowCenter": 2 ** (bits - 1), "WindowWidth": 2**bits, "BitsStored": bits}
        made[name] = save(dicom(stored, syntax, **window), folder / f"{side}/{name}.dcm")
    for name, file in (("PNG", "film.png"), ("JPEG", "film.jpg")):
        made[name] = folder / f"{side}/{file}"
        Image.fromarray(in_bytes).save(made[name], quality=95, compress_level=3)
    return made


def series(folder: Path, count: int) -> Path:
    """512 x 512 slices, 1.25 mm apart, with a nodule at `NODULE_MM`."""

    def hu_at(points: np.ndarray) -> np.ndarray:
        if abs(points[0, 0, 2] - NODULE_MM[2]) > 7:
            return np.full(points.shape[:2], -850)
        return np.where(np.linalg.norm(points - NODULE_MM, axis=-1) < 7, 20, -850)

    origins = [(0, 0, 1.25 * index) for index in range(count)]
    slices = ct_slices(hu_at, origins, spacing=(0.7, 0.7), shape=(512, 512), SliceThickness=1.25)
    for number, dataset in enumerate(slices, 1):
        dataset.InstanceNumber = number
    return save_series(slices, folder / f"series-{count}")
