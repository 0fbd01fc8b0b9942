"""Makers of the files that the tests read."""

import json
import subprocess
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from lungsdk.bundle.manifest import seal
from lungsdk.cli import demo_film
from lungsdk.datasets.films import labelled_films
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk_runtimes import CPU_RUNTIMES, is_installed
from support.dicoms import dicom, item

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared/data"
RG1 = demo_film()
SAMPLES = RG1.parent
ENGINES = [runtime for runtime in CPU_RUNTIMES if is_installed(runtime)]


def lut(first, entries):
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [len(entries) % 2**16, first, 16])
    table.add_new("LUTData", "OW", np.asarray(entries, "<u2").tobytes())
    return [table]


def report():
    dataset = item(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID=uid.generate_uid(), Modality="SR")
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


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
    clear = [mark for mark in expected.findings if mark.score > expected.threshold + 0.02]
    assert clear
    for mark, centre in zip(clear, centres(expected), strict=False):
        # Two cells can tie for the peak of a large mass.
        assert np.abs(centres(result) - shift - centre).max(1).min() <= max(6, (mark.box[2] - mark.box[0]) / 10)


def read_labelled_films(data):
    labelled = LabelledSet.read(data)
    return labelled_films(labelled, labelled.rows)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def as_enhanced(slices):
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=slices[0].ImageOrientationPatient)],
        PixelMeasuresSequence=[item(PixelSpacing=slices[0].PixelSpacing, SliceThickness=2)],
        PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-1024)],
    )
    return dicom(
        np.vstack([each.pixel_array for each in slices]),
        Rows=slices[0].Rows,
        NumberOfFrames=len(slices),
        Modality="CT",
        SOPClassUID=uid.EnhancedCTImageStorage,
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[
            item(PlanePositionSequence=[item(ImagePositionPatient=each.ImagePositionPatient)]) for each in slices
        ],
    )
