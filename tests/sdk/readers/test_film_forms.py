"""One film gives one answer, however it was saved."""

from unittest.mock import patch

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image
from pydicom import uid

from lungsdk.imaging.film import Film, resized, to_grid, to_unit_range
from lungsdk.imaging.shrinking import shrink_reduced
from lungsdk.readers.film import read_film
from support.common import RG1, SAMPLES, assert_same_answer, code, lut
from support.dicoms import ENCODERS, dicom, item, plain_brightness, save, shown_pixels

NATIVE = [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian]
LOSSLESS = [*NATIVE, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless]
LOSSLESS += [syntax for syntax in ENCODERS if "Lossless" in syntax.name]


@pytest.fixture(scope="module")
def expected(model, chest):
    return model.predict(chest)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
def test_lossless_syntaxes(model, chest, expected, tmp_path, syntax, signed):
    pixels = chest.astype(np.int16) - 2048 if signed else chest
    path = save(dicom(pixels, syntax, BitsStored=12), tmp_path / "film")
    assert np.array_equal(read_film(path).pixels, pixels)
    assert_same_answer(model.predict(path), expected)
    assert_same_answer(model.predict(pydicom.dcmread(path)), expected)


def overlaid(pixels):
    return pixels | (np.indices(pixels.shape)[0] % 50 < 9).astype(np.uint16) << 14


CURVE = np.rint(np.linspace(0, 1, 4096) ** 0.7 * 60000).astype(np.uint16)
UNDO_CURVE = np.rint(np.linspace(0, 1, 60001) ** (1 / 0.7) * 65535)
FORMS = {
    "monochrome1": lambda p: dicom(4095 - p, PhotometricInterpretation="MONOCHROME1"),
    "inverted once": lambda p: dicom(4095 - p, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape="INVERSE"),
    "overlay": lambda p: dicom(overlaid(p), BitsStored=12),
    "signed overlay": lambda p: dicom(overlaid(p ^ 2048).view(np.int16), BitsStored=12),
    "high bit": lambda p: dicom(p << 4, BitsStored=12, HighBit=15),
    "32 bits": lambda p: dicom(p.astype(np.uint32) << 12),
    "negative slope": lambda p: dicom(4095 - p, RescaleSlope=-2, RescaleIntercept=9000),
    "first window": lambda p: dicom(p, WindowCenter=[2048, 100], WindowWidth=[4096, 50]),
    "zero window": lambda p: dicom(p, WindowCenter=0, WindowWidth=0),
    "empty window": lambda p: dicom(p, WindowCenter=None, WindowWidth=None, PixelSpacing=[0, 0]),
    "modality lut": lambda p: dicom(CURVE[p], ModalityLUTSequence=lut(0, UNDO_CURVE)),
    "voi lut, not window": lambda p: dicom(CURVE[p], VOILUTSequence=lut(0, UNDO_CURVE), WindowCenter=9, WindowWidth=5),
    "signed voi lut": lambda p: dicom(p.astype(np.int16) - 2048, VOILUTSequence=lut(2**16 - 2048, np.arange(4096))),
    "empty luts": lambda p: dicom(p, ModalityLUTSequence=[item()], VOILUTSequence=[item()]),
    "japanese": lambda p: dicom(p, SpecificCharacterSet=["", "ISO 2022 IR 87"], PatientName="山田^太郎"),
}


@pytest.mark.parametrize("form", FORMS)
def test_dicom_forms(model, chest, expected, tmp_path, form):
    assert_same_answer(model.predict(save(FORMS[form](chest), tmp_path / "film.dcm")), expected)


@pytest.mark.parametrize(("implicit", "little"), [(True, True), (False, True), (False, False)])
def test_bare_data_set(model, chest, expected, tmp_path, implicit, little):
    dataset = dicom(chest, uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian)
    del dataset.file_meta
    dataset.save_as(tmp_path / "IM1", implicit_vr=implicit, little_endian=little)
    assert_same_answer(model.predict(tmp_path / "IM1"), expected)


@pytest.mark.parametrize("value", [0, 4095, 60000])
def test_flat_borders_move_the_marks_and_nothing_else(model, chest, expected, value):
    padded = np.pad(chest, ((30, 200), (411, 7)), constant_values=value)
    assert_same_answer(model.predict(padded), expected, shift=(411, 30))


def test_padding_shows_as_the_darkest_value(chest):
    corner = np.add(*np.indices(chest.shape)) < 90
    shown = read_film(dicom(np.where(corner, 60000, chest).astype(np.uint16), PixelPaddingValue=60000)).pixels
    assert np.array_equal(shown, np.where(corner, chest[~corner].min(), chest))


def test_saturated_anatomy_is_not_taken_for_padding(chest):
    assert np.array_equal(read_film(dicom(chest, PixelPaddingValue=4095)).pixels, chest)


@pytest.mark.parametrize(("syntax", "shift"), [(uid.JPEGExtended12Bit, 0), (uid.JPEGBaseline8Bit, 4)])
def test_lossy_jpeg(chest, syntax, shift):
    pixels = (chest >> shift).astype(np.uint8 if shift else np.uint16)
    assert np.abs(read_film(dicom(pixels, syntax)).pixels - pixels.astype(int)).mean() < 2


@pytest.mark.parametrize(
    "syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLSLossless, uid.JPEGBaseline8Bit]
)
def test_colour_secondary_capture(chest, syntax):
    grey = (chest >> 4).astype(np.uint8)
    space = "YBR_FULL_422" if syntax == uid.JPEGBaseline8Bit else "RGB"
    colour = dicom(
        np.dstack([grey] * 3), syntax, SamplesPerPixel=3, PlanarConfiguration=0, PhotometricInterpretation=space
    )
    assert np.abs(read_film(colour).pixels - grey.astype(float)).mean() < 1


def test_a_real_jpeg_2000_film(model):
    assert_same_answer(model.predict(SAMPLES / "RG1_J2KR.dcm"), model.predict(RG1))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["I;16", "L", "LA", "RGB", "RGBA", "P", "RGB;16", "RGBA;16"])
def test_png_and_tiff(model, chest, expected, tmp_path, mode, suffix):
    path = tmp_path / f"film{suffix}"
    if mode.startswith("RGB") and mode.endswith("16"):
        write = tifffile.imwrite if suffix == ".tif" else imagecodecs.imwrite
        write(path, np.dstack([chest] * 3 + [np.full_like(chest, 65535)] * ("A" in mode)))
    elif mode == "P":
        scrambled = Image.fromarray(((chest >> 4) * 7).astype(np.uint8))
        scrambled.putpalette(np.repeat(np.argsort(np.arange(256) * 7 % 256), 3).tolist())
        scrambled.save(path)
    else:
        (
            Image.fromarray(chest) if mode == "I;16" else Image.fromarray((chest >> 4).astype(np.uint8)).convert(mode)
        ).save(path)
    assert_same_answer(model.predict(path), expected)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg"])
@pytest.mark.parametrize(("orientation", "stored"), [(2, 0), (3, 3), (4, 1), (5, 5), (6, 2), (7, 6), (8, 4)])
def test_exif_orientation(chest, tmp_path, orientation, stored, suffix):
    upright, exif = (chest >> 4).astype(np.uint8), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(upright).transpose(stored).save(tmp_path / f"film{suffix}", exif=exif)
    assert np.abs(read_film(tmp_path / f"film{suffix}").pixels - upright.astype(int)).mean() < 2


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_tiff_white_is_zero(model, chest, expected, tmp_path, dtype):
    pixels = (chest >> 4 if dtype is np.uint8 else chest).astype(dtype)
    tifffile.imwrite(tmp_path / "film.tif", ~pixels, photometric="miniswhite")
    assert_same_answer(model.predict(tmp_path / "film.tif"), expected)


def test_arrays(model, chest, expected):
    for array in (
        chest / 4095,
        chest * 1e-9,
        np.asfortranarray(chest),
        chest.astype(">u2"),
        chest[..., None],
        chest - 1e5,
    ):
        assert_same_answer(model.predict(array), expected)
    for array in (chest[0], chest[None], chest[:0], np.where(chest > 9, chest, np.nan), chest.astype(complex)):
        assert code(model.predict(array)) == "invalid_array"


@pytest.mark.parametrize("seed", range(24))
def test_the_fast_path_agrees_with_the_plain_one(model, chest, tmp_path, seed):
    rng = np.random.default_rng(seed)
    bits, signed, inverted = int(rng.integers(10, 17)), bool(rng.integers(2)), bool(rng.integers(2))
    size = (rng.uniform(400, 2200) * rng.uniform(0.9, 1.1, 2)).astype(int)
    levels = np.asarray(Image.fromarray(chest / np.float32(4095)).resize(size.tolist())) + rng.normal(
        0, 0.004, size[::-1]
    )
    span, low = 2**bits - 1, -(2 ** (bits - 1)) * signed
    stored = np.rint((1 - levels if inverted else levels).clip(0, 1) * span + low).astype(
        np.int16 if signed else np.uint16
    )
    slope, intercept = round(rng.uniform(0.5, 3), 2), int(rng.integers(-999, 999))
    luts = {
        "RescaleSlope": slope,
        "RescaleIntercept": intercept,
        "WindowCenter": round((low + span * rng.uniform(0.45, 0.55)) * slope + intercept),
        "WindowWidth": round(span * slope * rng.uniform(0.8, 1.3)),
        "VOILUTFunction": str(rng.choice(["LINEAR", "LINEAR_EXACT", "SIGMOID"])),
    }
    if not signed and rng.random() < 0.5:
        curve = lut(0, np.linspace(0, 1, span + 1) ** rng.uniform(0.7, 1.4) * 65535)
        luts = {str(rng.choice(["VOILUTSequence", "ModalityLUTSequence"])): curve}
    polarity = "MONOCHROME1" if inverted else "MONOCHROME2"
    syntax = NATIVE[rng.integers(3 if len(luts) > 1 else 2)]
    path = save(dicom(stored, syntax, BitsStored=bits, PhotometricInterpretation=polarity, **luts), tmp_path / "film")

    plain = plain_brightness(pydicom.dcmread(path))
    fast_grid, plain_grid = to_grid(read_film(path), 384), to_grid(Film(plain), 384)
    if fast_grid.region == plain_grid.region:  # a window can flatten a border that is not flat as stored
        assert np.abs(fast_grid.image - plain_grid.image).mean() < 0.002
    assert abs(model.predict(path).score - model.predict(plain).score) <= 0.02


@pytest.mark.parametrize(("kind", "size"), [("u2", (1345, 1402)), ("i2", (1603, 1540)), ("u1", (2691, 2689))])
def test_jpeg_2000_is_decoded_small_and_gives_the_same_answer(model, kind, size):
    pixels = shown_pixels(RG1, size) + np.random.default_rng(0).integers(40, size=size[::-1])
    pixels = (pixels // 17 if kind == "u1" else pixels - 2000 * (kind == "i2")).astype(kind)
    dataset = dicom(pixels, uid.JPEG2000Lossless)
    with patch("lungsdk.readers.film.shrink_reduced", wraps=shrink_reduced) as shrinking:
        film = read_film(dataset, model.task.grid)
    assert film.reduction
    assert shrinking.call_args.args[1] == (4 if kind == "u1" else 2)
    assert np.abs(to_grid(film, model.task.grid).image - to_grid(Film(pixels), model.task.grid).image).mean() < 0.002
    assert_same_answer(model.predict(dataset), model.predict(pixels))


def test_jpeg_2000_with_a_border_or_a_picture_is_decoded_whole(model, tmp_path):
    pixels = np.pad(shown_pixels(RG1, (1400, 1400)), 71)
    assert model.predict(dicom(pixels, uid.JPEG2000Lossless)).findings == model.predict(pixels).findings
    drawn = model.predict(SAMPLES / "RG1_J2KR.dcm", out=tmp_path)
    assert (Image.open(drawn.files[0]).size, drawn.score) == ((1841, 1955), model.predict(drawn.input).score)


@pytest.mark.parametrize("level", [0, 4095])
def test_a_border_with_a_detectors_noise_is_trimmed(model, chest, level):
    bordered = np.abs(level - np.random.default_rng(0).integers(40, size=(1200, 1100)))
    bordered[200:1051, 150:951] = chest
    assert_same_answer(model.predict(bordered), model.predict(chest), (150, 200))


@pytest.mark.parametrize("brightest", [255, 4095, 13107, 13108, 32767, 65535])
def test_no_depth_overflows_while_a_film_is_shrunk(brightest):
    pixels = np.random.default_rng(brightest).integers(brightest + 1, size=(4300, 400), dtype=np.uint16)
    pixels[100:200, 100:200] = brightest
    expected = to_grid(Film(pixels.astype(np.float32)), 192).image
    assert np.array_equal(to_grid(Film(pixels.astype(np.min_scalar_type(brightest))), 192).image, expected)


@pytest.mark.parametrize("seed", range(40))
def test_a_film_shrunk_as_it_is_read_has_exactly_the_grid_of_the_whole(tmp_path, seed):
    rng = np.random.default_rng(seed)
    bits, signed, syntax = int(rng.integers(9, 17)), rng.random() < 0.3, NATIVE[seed % 3]
    pixels = rng.integers(2**bits, size=rng.integers(200, 1500, 2)) - signed * 2 ** (bits - 1)
    if bordered := seed % 2:
        np.rot90(pixels, seed // 2)[: rng.integers(1, 6)] = 0
    pixels = pixels.astype(np.int16 if signed else np.uint16)
    overlay = (rng.random((len(pixels), 1)) < 0.003).astype(pixels.dtype) << 15 if bits < 16 else 0  # in a few bands
    film = read_film(save(dicom(pixels | overlay, syntax, BitsStored=bits), tmp_path / "film"), 288)
    grid, expected = to_grid(film, 288), to_grid(Film(pixels), 288)
    assert bool(film.reduction) != bordered
    assert grid.region == expected.region
    assert np.array_equal(grid.image, expected.image)
    assert np.array_equal(film.whole().pixels, pixels)


def test_a_refused_film_is_pictured_at_its_own_size(model, chest):
    assessment = model.task.assess(dicom(chest[:, :400].copy()))
    assert (code(assessment.result), model.task.preview(assessment).size) == ("partial_lungs", (400, len(chest)))


@pytest.mark.parametrize("shape", [(1, 200), (192, 287), (288, 289), (333, 575), (700, 61)])
def test_resizing_is_pillows_bilinear_filter(shape):
    image = np.random.default_rng(0).random(shape, np.float32)
    expected = to_unit_range(np.asarray(Image.fromarray(image).resize((288, 288), Image.Resampling.BILINEAR)))
    assert np.abs(resized(image, 288) - expected).max() < 1e-5
    assert not resized(np.full(shape, 1234.567, np.float32), 288).any()
