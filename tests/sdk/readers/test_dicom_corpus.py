"""Real files from many makers, against their published pixel hashes and against DCMTK."""

import csv
import hashlib
import shutil
import subprocess

import numpy as np
import pydicom
import pytest

from lungsdk.core.errors import Refusal
from lungsdk.imaging.film import to_unit_range
from lungsdk.readers.dicom.instance import Dicom
from lungsdk.readers.dicom.luts import brightness
from support.common import RG1, SHARED, code
from support.dicoms import plain_brightness

CORPUS = SHARED / "dicom"
ROWS = list(csv.DictReader((CORPUS / "manifest.csv").read_text().splitlines())) if CORPUS.is_dir() else []
# JPEG's inverse DCT may differ by one level between decoders, so these have no single hash.
DCT = [row for row in ROWS if row["transfer_syntax_name"].startswith(("JPEG Baseline", "JPEG Extended", "JPEG Full"))]
needs_dcmtk = pytest.mark.skipif(not shutil.which("dcmcjpeg"), reason="DCMTK is not installed")


def frames(path):
    dicom = Dicom.open(path)
    return np.stack([dicom.pixels(frame) for frame in range(dicom.frames)])


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_every_file_decodes_or_is_no_image(model, row):
    path = CORPUS / row["file"]
    assert model.predict(path).status == "not_assessed"  # none of them is a chest film
    if not row["shape"]:
        with pytest.raises(Refusal, match="not an image"):
            frames(path)
        assert code(model.predict(path)) == "no_image"
        return
    pixels = frames(path)
    assert "x".join(map(str, pixels.shape)) == row["shape"]
    assert np.allclose(
        [pixels.min(), pixels.max()], [float(row["stored_min"]), float(row["stored_max"])], rtol=0, atol=1
    )
    if row not in DCT:
        assert hashlib.sha256(pixels.astype("<i4").tobytes()).hexdigest() == row["pixels_sha256_int32le"]


@pytest.mark.parametrize("name", ["lut/mlut_18.dcm", "lut/vlut_04.dcm", "bits/overlay_in_high_bits.dcm"])
def test_real_luts_agree_with_pydicom(shared, name):
    dicom = Dicom.open(CORPUS / name)
    ours = brightness(dicom, dicom.pixels().astype(np.float32))
    assert np.allclose(to_unit_range(ours), to_unit_range(plain_brightness(pydicom.dcmread(CORPUS / name))), atol=1e-4)


@needs_dcmtk
@pytest.mark.parametrize("row", DCT, ids=lambda row: row["file"])
def test_lossy_jpeg_is_within_one_of_dcmtk(row, tmp_path):
    subprocess.run(["dcmdjpeg", CORPUS / row["file"], tmp_path / "plain.dcm"], check=True)
    assert (
        np.abs(frames(CORPUS / row["file"]).astype(int) - pydicom.dcmread(tmp_path / "plain.dcm").pixel_array).max()
        <= 1
    )


@needs_dcmtk
@pytest.mark.parametrize(
    "command",
    ["dcmcjpeg +e1", "dcmcjpeg +el +sv 6", "dcmcjpls", "dcmcrle", "dcmconv +tb", "dcmconv +td", "dcmconv +ti -F"],
)
def test_what_dcmtk_writes(command, tmp_path):
    subprocess.run([*command.split(), RG1, tmp_path / "film"], check=True)
    assert np.array_equal(frames(tmp_path / "film"), frames(RG1))
