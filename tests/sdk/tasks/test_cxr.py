"""What is not an adult's frontal chest film gets a reason, never a score."""

import struct
import zlib

import numpy as np
import pydicom
import pytest
from PIL import Image, ImageDraw, ImageFilter
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame

import lungsdk
from lungsdk.core import errors
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.readers.ct import read_volume
from lungsdk.readers.dicom.instance import Dicom
from lungsdk.readers.film import read_film
from lungsdk.tasks.cxr import CHECK_REFUSALS
from support.common import ROOT, SAMPLES, code
from support.dicoms import dicom, item, save


@pytest.fixture(scope="module")
def fast_model():
    return lungsdk.load()


@pytest.mark.parametrize(
    ("elements", "expected"),
    [
        ({"Modality": "CT"}, "wrong_modality"),
        ({"Modality": "MG"}, "wrong_modality"),
        ({"BodyPartExamined": "KNEE"}, "wrong_body_part"),
        ({"BodyPartExamined": "L_SPINE"}, "wrong_body_part"),
        ({"ViewPosition": "LL"}, "wrong_view"),
        ({"ViewCodeSequence": [item(CodeMeaning="left lateral")]}, "wrong_view"),
        ({"PatientAge": "014Y"}, "too_young"),
        ({"PatientAge": "030M"}, "too_young"),
        ({"PatientBirthDate": "20050302", "StudyDate": "20200301"}, "too_young"),
        ({"PatientBirthDate": "20050301", "StudyDate": "20200301"}, None),
        ({"PatientAge": "015Y", "Modality": "DX", "BodyPartExamined": "TORAX", "ViewPosition": "AP"}, None),
        ({"Modality": "", "BodyPartExamined": "CHEST ABDOMEN", "ViewPosition": "", "PatientAge": ""}, None),
    ],
)
def test_headers(model, chest, elements, expected):
    result = model.predict(dicom(chest, **elements))
    assert code(result) == expected
    assert (result.score is None) == (result.flagged is None) == bool(expected)
    assert result.source["study_uid"] == "1.2.3"


def test_a_leg_labelled_as_a_chest(fast_model):
    leg = pydicom.dcmread(SAMPLES / "RG3_UNCR.dcm")
    leg.BodyPartExamined, leg.ViewPosition, leg.PatientAge, leg.PatientBirthDate = "CHEST", "PA", "050Y", ""
    assert code(fast_model.predict(leg)) == "not_frontal_chest"


@pytest.mark.parametrize("name", ["693_UNCR", "MR2_UNCR", "JPEG-LL", "US1_UNCR", "OT-PAL-8-face", "mlut_18"])
def test_other_pictures_labelled_as_a_chest(fast_model, name):
    other = pydicom.dcmread(SAMPLES / f"{name}.dcm", force=True)
    other.Modality, other.BodyPartExamined, other.PatientAge, other.PatientBirthDate = "DX", "CHEST", "050Y", ""
    assert code(fast_model.predict(other)) in CHECK_REFUSALS


def test_a_document(fast_model):
    page = Image.new("L", (600, 800), 255)
    ImageDraw.Draw(page).multiline_text((40, 40), "Request for a chest film, PA and lateral\n" * 25, 0, font_size=24)
    assert code(fast_model.predict(np.asarray(page))) in CHECK_REFUSALS


def noise(blur):
    grains = np.random.default_rng(0).integers(0, 255, (600, 600), np.uint8)
    return lambda _: np.asarray(Image.fromarray(grains).filter(ImageFilter.GaussianBlur(blur)))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda film: film[:, :400], "partial_lungs"),
        (lambda film: film[:380], "partial_lungs"),
        (lambda film: film[400:], "partial_lungs"),
        (lambda film: film * (np.arange(801) > 400) + film % 7, "partial_lungs"),
        (lambda film: film[::6, ::6], "too_small"),
        (np.zeros_like, "not_frontal_chest"),
        (noise(0), "not_frontal_chest"),
        (noise(12), "not_frontal_chest"),
        (np.fliplr, None),
    ],
)
def test_pixels(fast_model, chest, change, expected):
    assert code(fast_model.predict(change(chest))) == expected


def test_pictures_made_from_a_ct_series(fast_model, lidc_series):
    volume = read_volume(lidc_series)
    hu = volume.block(slice(None))[::-1].clip(-1000, 400)
    for picture in (hu.mean(2), hu.mean(2)[:, 80:-80][:, ::-1], hu[70], hu[:, 260], hu[:, :, 150]):
        assert code(fast_model.predict(np.asarray(Image.fromarray(picture).resize((512, 512))))) in CHECK_REFUSALS


def test_a_hip(fast_model, shared):
    hip = Dicom.open(shared / "dicom/cr_dx/RG2_JPLY_fixed.dcm").pixels()
    assert code(fast_model.predict(hip)) in CHECK_REFUSALS


def another_hospital(pixels, rng):
    """Another gamma, size and border. The border is noisy, so it is not trimmed."""
    levels = (pixels / np.float32(255)) ** np.float32(2 ** rng.uniform(-1, 1))
    sized = np.asarray(
        Image.fromarray(levels).resize((rng.uniform(300, 900) * rng.uniform(0.9, 1.1, 2)).astype(int).tolist())
    )
    framed = np.pad(sized, (rng.uniform(0, 0.12, (2, 2)) * len(sized)).astype(int), constant_values=rng.integers(2))
    return framed + 0.01 * rng.random(framed.shape, np.float32)


@pytest.mark.slow
@pytest.mark.parametrize("change", [lambda pixels, rng: pixels, another_hospital], ids=["as they are", "changed"])
def test_at_most_one_adults_film_in_a_hundred_is_refused(fast_model, shared, change):
    rng = np.random.default_rng(0)
    adults = (row for row in LabelledSet.read(shared / "nih-cxr").rows if int(row.text("age")) >= 15)
    films = (change(read_film(row.file("file")).pixels, rng) for row in adults)
    assert np.mean([result.status != "ok" for result in fast_model.predict_many(films)]) <= 0.01


def test_claims_past_the_limits(model, chest, tmp_path):
    assert code(model.predict(save(dicom(chest, Rows=60000, Columns=60000), tmp_path / "huge.dcm"))) == "too_large"
    assert code(model.predict(dicom(chest, NumberOfFrames=99999))) == "too_large"
    assert code(model.predict(dicom(chest, NumberOfFrames=2))) == "several_frames"

    Image.fromarray(chest).save(tmp_path / "huge.png")
    png = bytearray((tmp_path / "huge.png").read_bytes())
    png[16:24] = struct.pack(">II", 90000, 90000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "huge.png").write_bytes(png)
    assert code(model.predict(tmp_path / "huge.png")) == "too_large"


def test_a_deflated_bomb(model, tmp_path, monkeypatch):
    monkeypatch.setattr("lungsdk.readers.dicom.instance.MAX_INFLATED_BYTES", 2**20)
    bomb = dicom(np.zeros((2000, 2000), np.uint16), uid.DeflatedExplicitVRLittleEndian)
    assert code(model.predict(save(bomb, tmp_path / "bomb.dcm"))) == "too_large"


@pytest.mark.parametrize(
    "syntax", [uid.JPEGLosslessSV1, uid.JPEGExtended12Bit, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless]
)
def test_a_frame_cut_short_inside_a_whole_file(model, chest, syntax):
    dataset = dicom(chest, syntax)
    frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
    dataset.PixelData = encapsulate([frame[: len(frame) * 9 // 10]])
    assert code(model.predict(dataset)) == "corrupt_file"


def test_an_rle_segment_that_ends_cleanly_but_early(model, chest):
    dataset = dicom(chest, uid.RLELossless)
    dataset.PixelData = dicom(chest[:-2], uid.RLELossless).PixelData
    assert code(model.predict(dataset)) == "corrupt_file"


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_a_header_that_describes_another_image(model, chest, syntax):
    assert code(model.predict(dicom(chest, syntax, Columns=800))) == "corrupt_file"


def test_a_tiff_of_several_pages(model, chest, tmp_path):
    Image.fromarray(chest).save(tmp_path / "two.tif", save_all=True, append_images=[Image.fromarray(chest)])
    assert code(model.predict(tmp_path / "two.tif")) == "several_frames"


def test_every_code_is_documented():
    page = (ROOT / "docs/inputs.md").read_text(encoding="utf-8")
    assert [name for name in errors.READ_ERRORS | errors.NOT_ASSESSED if f"| `{name}` |" not in page] == []
