"""A film keeps its answer in any picture, and one that was not seen is never "not flagged"."""

import csv
import json
import shutil

import numpy as np
import pydicom
import pytest
from PIL import Image, ImageFilter

import lungsdk
from lungsdk.bundle.engine import EngineOptions
from lungsdk.core.errors import BundleError
from lungsdk.readers.film import read_picture
from lungsdk.tasks.cxr import CxrDetection
from lungsdk.writers.pictures import shown
from support import staging
from support.common import assert_same_answer, centres, code, edit_manifest
from support.dicoms import dicom, save

CORRECTED = {
    "With a display shutter": [{"cropped"}],
    "Under a narrow window": [{"window"}],
    "FOR PROCESSING": [{"window"}],
    "Turned": [{"rotated"}],
    "As a negative": [{"inverted"}],
}


@pytest.fixture(scope="module")
def film(chest):
    return Image.fromarray((chest >> 4).astype(np.uint8)).resize((512, 512))


@pytest.fixture(scope="module")
def clean(model, chest):
    return model.predict(chest)


def sides(result):
    """By which half of the test film each mark lies in."""
    return {
        (x > 400, mark.side) for (x, _), mark in zip(centres(result), result.findings, strict=True) if abs(x - 400) > 60
    }


def test_a_clean_film_is_left_as_it_is(chest, clean, bundle):
    edit_manifest(bundle, lambda manifest: manifest.update(locator=None))
    alone = lungsdk.load(bundle, precision="fp32")
    assert (clean.corrections, clean.score) == ([], alone.predict(chest).score)
    assert [mark.box for mark in clean.findings] == [mark.box for mark in alone.predict(chest).findings]
    assert (code(alone.predict(4095 - chest)), code(alone.predict(np.rot90(chest)))) == ("inverted", "rotated")


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("scene", staging.SCENES)
def test_the_strongest_mark_stays_on_its_spot(model, film, scene, seed):
    staged = staging.SCENES[scene](film, np.random.default_rng(seed))
    result, strongest = model.predict(staged.picture), centres(model.predict(np.asarray(film)))[0]
    assert result.flagged, result.reason
    assert min(np.abs(staged.to_film(*centre) - strongest).max() for centre in centres(result)) < 10
    assert set(result.corrections) in CORRECTED.get(scene, [{"cropped"}, {"cropped", "rotated"}])


def test_a_photograph_of_a_negative_on_its_side(model, film):
    staged = staging.photographed(film.rotate(90).point(lambda level: 255 - level), np.random.default_rng(0), 0.6)
    result = model.predict(staged.picture)
    assert (result.flagged, result.corrections) == (True, ["cropped", "rotated", "inverted"])


def test_sides_zones_and_sizes(model, chest, clean):
    assert sides(clean) == {(False, "right"), (True, "left")}
    by_height = [mark.zone for mark in sorted(clean.findings, key=lambda mark: mark.box[1] + mark.box[3])]
    assert by_height == sorted(by_height, key=["upper", "middle", "lower"].index)
    assert len(set(by_height)) > 1
    assert {mark.size_mm for mark in clean.findings} == {None}
    for mark in model.predict(dicom(chest, ImagerPixelSpacing=[0.2, 0.4])).findings:
        x0, y0, x1, y1 = mark.box
        assert mark.size_mm == pytest.approx(max(0.4 * (x1 - x0), 0.2 * (y1 - y0)), abs=0.5)
    assert lungsdk.Result.from_dict(clean.to_dict()) == clean


def test_a_film_seen_from_behind_has_sides_only_from_its_header(model, chest):
    behind = np.fliplr(chest).copy()
    assert sides(model.predict(behind)) == {(False, None), (True, None)}
    assert sides(model.predict(dicom(behind, PatientOrientation=["R", "F"]))) == {(False, "left"), (True, "right")}
    assert sides(model.predict(dicom(behind, PatientOrientation=["L", "F"]))) == {(False, None), (True, None)}


@pytest.mark.parametrize(
    "shutter",
    [
        {"ShutterShape": "CIRCULAR", "CenterOfCircularShutter": [626, 501], "RadiusOfCircularShutter": 500},
        {"ShutterShape": "POLYGONAL", "VerticesOfThePolygonalShutter": [201, 101, 201, 901, 1051, 901, 1051, 101]},
    ],
    ids=["circle", "polygon"],
)
def test_what_a_shutter_hides_does_not_count(model, chest, shutter):
    pixels = np.pad(chest, ((200, 200), (100, 400)))
    other = pixels.copy()
    other[:, 1010:] = np.random.default_rng(0).integers(4096, size=other[:, 1010:].shape)
    result = model.predict(dicom(other, **shutter))
    assert (result.flagged, result.corrections) == (True, ["cropped"])
    assert result.findings == model.predict(dicom(pixels, **shutter)).findings


@pytest.mark.parametrize("edges", [(0, 0, 0, 0), (1, 801, 1, 851)], ids=["unset", "open"])
def test_a_shutter_that_hides_nothing(model, chest, clean, edges):
    names = ("LeftVertical", "RightVertical", "UpperHorizontal", "LowerHorizontal")
    shutter = {f"Shutter{name}Edge": edge for name, edge in zip(names, edges, strict=True)}
    result = model.predict(dicom(chest, ShutterShape="RECTANGULAR", **shutter))
    assert (result.corrections, result.findings) == ([], clean.findings)


def test_a_window_that_misses_the_pixels_is_left_out_of_the_picture_too(model, chest, clean, tmp_path):
    result = model.predict(dicom(chest + 12000, WindowCenter=3000, WindowWidth=2400), out=tmp_path)
    assert_same_answer(result, clean)
    assert np.asarray(Image.open(result.files[0]).convert("L")).std() > 40
    path = save(dicom(chest + 12000, WindowCenter=3000, WindowWidth=2400), tmp_path / "film.dcm")
    assert np.asarray(shown(read_picture(path, unwindowed=True)).convert("L")).std() > 40
    assert model.predict(dicom(chest, WindowCenter=2048, WindowWidth=4000)).corrections == []


@pytest.mark.parametrize(
    ("relationship", "sign", "raw"),
    [
        ("LIN", 1, lambda film: 60000 * np.exp(-film / 1000)),
        ("LIN", -1, lambda film: 65535 - 60000 * np.exp(-film / 1000)),
        ("LOG", 1, lambda film: 4095 - film),
        ("LOG", -1, lambda film: film),
    ],
)
def test_raw_values(model, chest, clean, relationship, sign, raw):
    scale = {"PixelIntensityRelationship": relationship, "PixelIntensityRelationshipSign": sign}
    dataset = dicom(np.rint(raw(chest.astype(float))).astype("u2"), PresentationIntentType="FOR PROCESSING", **scale)
    result = model.predict(dataset)
    assert_same_answer(result, clean)
    assert result.corrections == ["window"]
    del dataset.PixelIntensityRelationship
    assert code(model.predict(dataset)) == "unprocessed"


@pytest.mark.parametrize("cover", [staging.with_glare, staging.with_label])
def test_a_small_cover_gets_no_mark_and_never_passes_for_a_clear_lung(model, film, cover):
    at = (350, 130)
    covered = np.asarray(cover(film, at, 0.05, np.random.default_rng(0)))
    result = model.predict(covered)
    assert result.flagged
    assert np.abs(centres(result) - at).max(1).min() > 15
    strict = lungsdk.load(precision="fp32", threshold=1)
    assert (strict.predict(np.asarray(film)).flagged, code(strict.predict(covered))) == (False, "obscured")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda film: staging.with_glare(film, (150, 220), 0.25, np.random.default_rng(0)), "obscured"),
        (lambda film: np.hstack([film, film]), "several_chests"),
        (lambda film: film.filter(ImageFilter.GaussianBlur(8)), "blurred"),
        (lambda film: film.point(lambda level: max(0, 3 * (level - 180))), "poor_exposure"),
        (lambda film: np.random.default_rng(0).normal(film, 30), "poor_exposure"),
        (lambda film: film.resize((2048, 32)), "too_small"),
        (lambda film: staging.photographed(film, np.random.default_rng(0), 0.6).picture[::6, ::5], "too_small"),
    ],
)
def test_what_cannot_be_trusted_is_refused(model, film, change, expected):
    assert code(model.predict(np.asarray(change(film)))) == expected


def test_another_locator_is_not_taken_for_the_bundles_own(bundle):
    edit_manifest(bundle / "locator", lambda manifest: manifest["settings"].update(child=1))
    with pytest.raises(BundleError, match="locator is not the model"):
        lungsdk.load(bundle)
    shutil.rmtree(bundle / "locator")
    with pytest.raises(BundleError, match="locator"):
        lungsdk.load(bundle)


def test_corrections_and_sides_reach_every_output(cli, chest, clean, tmp_path):
    path, out = save(dicom(np.rot90(4095 - chest).copy()), tmp_path / "film.dcm"), tmp_path / "out"
    assert "(corrected: rotated, inverted)" in cli("infer", path, "--out", out, "--dicom")[1]
    for table in (cli("infer", path, "--format", "csv")[1], (out / "results.csv").read_text("utf-8-sig")):
        assert next(csv.DictReader(table.splitlines()))["corrections"] == "rotated inverted"
    strongest = lungsdk.Result.from_dict(json.loads((out / "results.jsonl").read_text())).findings[0]
    (x0, y0, x1, y1), upright = strongest.box, centres(clean)
    assert np.abs(upright - [801 - (y0 + y1) / 2, (x0 + x1) / 2]).max(1).min() < 4

    page = next(out.glob("cases/*.html")).read_text()
    assert "rotated, inverted" in page
    assert f"<li>{strongest.side.capitalize()} {strongest.zone} zone" in page
    (report,) = (each for each in map(pydicom.dcmread, out.rglob("*.dcm")) if each.Modality == "SR")
    values = [element.value for element in report.iterall()]
    assert [x0, y0, x1, y0, x1, y1, x0, y1, x0, y0] in values
    assert strongest.side.capitalize() in values
    assert any(str(value).endswith("Corrected before scoring: rotated, inverted.") for value in values)


def test_doctor_proves_the_locator_too(cli):
    status, out, _ = cli("doctor", "--model", "cxr-nodule")
    assert (status, out.count("auto picks")) == (0, 2)
    assert "cxr-locator" in out


def test_a_model_whose_engine_runs_elsewhere_starts_no_locator(model, monkeypatch):
    monkeypatch.setattr("lungsdk.bundle.engine.prove", lambda *_: pytest.fail("an engine was started"))
    assert CxrDetection(model.bundle, EngineOptions(elsewhere=model.engine.choice), 0.5).locator


def test_a_very_grainy_picture_gets_a_reason(model, chest):
    grainy = chest + np.random.default_rng(0).normal(0, 700, chest.shape)
    assert code(model.predict(grainy)) == "poor_exposure"
