"""Makers of the files that the tests read."""

import json
import subprocess
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from lungsdk.bundle import seal
from lungsdk.cli import demo_film
from lungsdk.datasets import labelled_films
from lungsdk.manifest import Manifest
from lungsdk_runtimes import CPU_RUNTIMES, is_installed

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared/data"
RG1 = demo_film()
SAMPLES = RG1.parent
ENGINES = [runtime for runtime in CPU_RUNTIMES if is_installed(runtime)]
ENCODERS = {
    uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True),
    uid.JPEGExtended12Bit: lambda pixels: imagecodecs.jpeg8_encode(pixels, 95, bitspersample=12),
    uid.JPEGBaseline8Bit: lambda pixels: imagecodecs.jpeg8_encode(pixels, 95),
}
if hasattr(imagecodecs, "htj2k_encode"):
    ENCODERS[uid.HTJ2KLossless] = lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True)


def plain_brightness(dataset):
    """The textbook path: pydicom's decoder and LUTs on every pixel."""
    shown = apply_voi_lut(apply_modality_lut(dataset.pixel_array, dataset), dataset).astype(float)
    return -shown if dataset.PhotometricInterpretation == "MONOCHROME1" else shown


def shown_pixels(path, size):
    small = np.asarray(Image.fromarray(plain_brightness(pydicom.dcmread(path)).astype("f4")).resize(size))
    return np.rint((small - small.min()) / np.ptp(small) * 4095).astype(np.uint16)


def item(**elements):
    dataset = Dataset()
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
    return dataset


def lut(first, entries):
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [len(entries) % 2**16, first, 16])
    table.add_new("LUTData", "OW", np.asarray(entries, "<u2").tobytes())
    return [table]


def dicom(pixels, syntax=uid.ExplicitVRLittleEndian, **elements):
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
        order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
        dataset.add_new(
            "PixelData", "OW" if bits > 8 else "OB", pixels.astype(pixels.dtype.newbyteorder(order)).tobytes()
        )
    if syntax == uid.RLELossless:
        dataset.compress(syntax, encoding_plugin="pydicom")
    return dataset


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def report():
    dataset = item(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID=uid.generate_uid(), Modality="SR")
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def ct_slices(hu_at, origins, orientation=(1, 0, 0, 0, 1, 0), spacing=(0.8, 0.7), shape=(90, 100), **elements):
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


def save_series(datasets, folder):
    """Under names whose order says nothing."""
    for number, dataset in zip(np.random.default_rng(0).permutation(len(datasets)), datasets, strict=True):
        save(dataset, folder / f"IM{number}")
    return folder


def edit_manifest(folder, change):
    """Change a bundle's manifest and seal it again, as a faulty compiler would."""
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_bytes(seal(manifest))


def code(result):
    return result.reason and result.reason.code


def centres(result):
    return np.array([np.reshape(mark.box, (2, 2)).mean(0) for mark in result.findings])


def assert_same_answer(result, expected, shift=(0, 0)):
    """Scores within 0.02, and every mark that is clear of the threshold in the same place."""
    assert result.status == "ok", result.reason
    assert abs(result.score - expected.score) <= 0.02
    clear = [mark.score > expected.threshold + 0.02 for mark in expected.findings]
    assert any(clear)
    for centre in centres(expected)[clear]:
        assert np.abs(centres(result) - shift - centre).max(1).min() <= 6


def read_labelled_films(data):
    manifest = Manifest.read(data)
    return labelled_films(manifest, manifest.rows)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout
