"""The formats that phones, browsers and scanners save, and header values that are not numbers."""

import pkgutil
import shutil

import numpy as np
import pytest
from PIL import Image
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from lungsdk.core.errors import Refusal
from lungsdk.readers import raster
from lungsdk.readers.dicom.instance import Dicom
from lungsdk.readers.dicom.luts import modality_values
from lungsdk.readers.film import read_film
from support.common import ROOT, code
from support.dicoms import dicom, save

HEIC = ROOT / "tests/fixtures/gradient.heic"


@pytest.fixture(scope="module")
def picture(chest):
    return Image.fromarray((chest >> 4).astype(np.uint8))


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("kind", ["avif", "bmp", "gif", "pdf", "webp"])
def test_a_format_is_known_by_its_content_and_read_at_its_own_size(picture, tmp_path, kind, mode):
    picture.convert(mode).save(tmp_path / "film", kind, quality=90, resolution=130, speed=10)
    assert np.abs(read_film(tmp_path / "film").pixels - np.asarray(picture, int)).mean() < 2


def test_heic_is_turned_upright_once():
    ramp = np.add.outer(np.arange(96) * 2, np.arange(64))
    assert np.abs(read_film(HEIC).pixels - ramp).mean() < 2


@pytest.mark.parametrize("kind", ["avif", "webp"])
def test_exif_orientation(picture, tmp_path, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "film", kind, exif=exif, quality=90, speed=10)
    assert np.abs(read_film(tmp_path / "film").pixels - np.asarray(picture, int)).mean() < 2


@pytest.mark.parametrize("kind", ["gif", "pdf", "webp"])
def test_several_pages_are_refused(model, picture, tmp_path, kind):
    picture.save(tmp_path / "films", kind, save_all=True, append_images=[picture.rotate(180)])
    assert code(model.predict(tmp_path / "films")) == "several_frames"


@pytest.mark.parametrize("kind", ["avif", "bmp", "pdf", "webp"])
def test_a_file_cut_short_is_an_error(model, picture, tmp_path, kind):
    path = tmp_path / "film"
    picture.save(path, kind, speed=10)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert code(model.predict(path)) == "corrupt_file"


def test_a_missing_extra_is_named(model, monkeypatch):
    def missing(name):
        raise ModuleNotFoundError(name)

    raster._opener.cache_clear()
    monkeypatch.setattr(pkgutil, "resolve_name", missing)
    result = model.predict(HEIC)
    assert code(result) == "unsupported_encoding"
    assert '".[heic]"' in result.reason.message


def test_no_picture_in_a_folder_is_only_counted(cli, picture, tmp_path):
    names = [f"film.{suffix}" for suffix in ("avif", "bmp", "gif", "jp2", "pdf", "pgm", "webp")]
    for name in names:
        picture.resize((64, 64)).save(tmp_path / name)
    shutil.copy(HEIC, tmp_path / "IMG_0001")
    out = cli("infer", tmp_path)[1]
    assert [name for name in [*names, "IMG_0001"] if name not in out] == []


def with_text(dataset, keyword, text):
    dataset[keyword] = RawDataElement(Tag(keyword), "DS", len(text), text, 0, False, True)
    return dataset


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize("text", [b"N/A ", b"NaN ", b"inf "])
@pytest.mark.parametrize("keyword", ["WindowCenter", "WindowWidth", "RescaleSlope", "RescaleIntercept", "PixelSpacing"])
def test_a_value_that_is_not_a_number_is_ignored(model, chest, tmp_path, keyword, text):
    def saved(pixels):
        return save(with_text(dicom(pixels, WindowCenter=2048, WindowWidth=4096), keyword, text), tmp_path / "film")

    assert model.predict(saved(chest), out=tmp_path).score == pytest.approx(model.predict(chest).score, abs=1e-3)
    assert code(model.predict(saved(chest[::7, ::7].copy()), out=tmp_path)) == "too_small"


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize("text", [b"N/A ", b"NaN "])
def test_hounsfield_units_need_their_rescale(chest, text):
    dataset = with_text(dicom(chest), "RescaleIntercept", text)
    with pytest.raises(Refusal, match="rescale"):
        modality_values(Dicom(dataset), chest.astype(np.float32), dataset)
