"""The clinic's main job, through the command line and Python."""

import csv
import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from pydicom.fileset import FileSet

import lungsdk
from lungsdk.cli import main
from support.common import ENGINES, RG1, centres, report
from support.dicoms import dicom, save

# Model-labelled centres of round opacities in the demo film, in its pixels.
MASSES = np.array(
    [[453, 543], [372, 700], [1358, 718], [1467, 856], [1445, 1176], [493, 1150], [260, 1323], [1159, 1323]]
)


@pytest.mark.parametrize("runtime", ENGINES)
def test_the_demo_film_is_flagged_in_int8(runtime):
    result = lungsdk.load(runtime=runtime).predict(RG1)
    assert (result.status, result.flagged, result.precision, result.runtime) == ("ok", True, "int8", runtime)
    assert (np.linalg.norm(centres(result)[:, None] - MASSES, axis=2).min(0) < 60).sum() >= 3
    scores = [mark.score for mark in result.findings]
    assert scores == sorted(scores, reverse=True)
    assert result.score == scores[0] >= scores[-1] >= result.threshold


def test_demo_draws_the_marks_where_the_result_has_them(cli, tmp_path):
    status, out, _ = cli("demo", "--out", tmp_path)
    assert status == 0
    assert "FLAGGED" in out
    (path,) = tmp_path.glob("*.png")
    picture = np.asarray(Image.open(path).convert("RGB"))
    assert picture.shape == (1955, 1841, 3)
    x0, y0, x1, y1 = lungsdk.load().predict(RG1).findings[0].box
    assert (picture[(y0 + y1) // 2, x0 - 20 : x0] == (255, 200, 0)).all(1).any()
    assert picture[900:1300, 850:1000, 2].mean() > picture[500:700, 300:600, 2].mean()  # the spine is whiter than lung
    assert x0 < x1


def test_jsonl_is_to_dict(cli):
    status, out, _ = cli("infer", RG1, "--format", "jsonl")
    assert status == 0
    assert json.loads(out) == lungsdk.load().predict(str(RG1)).to_dict()


def test_a_film_below_the_threshold_is_not_flagged(cli):
    status, out, _ = cli("infer", RG1, "--threshold", "1")
    assert status == 0
    assert len(out.splitlines()) == 1
    assert "not flagged" in out


def test_a_folder(cli, chest, tmp_path):
    films = [save(dicom(chest), tmp_path / name) for name in ("a/IM1", "b/IM1", "b/deeper/ü 1.DCM")]
    save(report(), tmp_path / "a/report.dcm")
    for stray in ("Thumbs.db", "notes.txt", "README", "b/._IM1.dcm"):
        (tmp_path / stray).write_text("not a film")
    lost = [tmp_path / "a/IM2", tmp_path / "b/empty.dcm"]
    for path in lost:
        path.touch()
    if os.name == "posix":
        (tmp_path / "b/loop").symlink_to(tmp_path)
    for skipped in (5, 18):  # the second time, the first run's results are there too
        status, out, err = cli("infer", tmp_path, "--format", "jsonl", "--out", tmp_path)
        statuses = {line["input"]: line["status"] for line in map(json.loads, out.splitlines())}
        assert statuses == {**dict.fromkeys(map(str, films), "ok"), **dict.fromkeys(map(str, lost), "error")}
        assert status == 1
        assert f"{skipped} other files skipped" in err
    assert len(list(tmp_path.glob("*.png"))) == 3


def test_a_new_film_under_an_old_name_keeps_the_old_picture(model, chest, tmp_path):
    for pixels in (chest, np.fliplr(chest)):
        model.predict(save(dicom(pixels), tmp_path / "film.dcm"), out=tmp_path / "out")
    assert len(list((tmp_path / "out").iterdir())) == 2


def test_a_dicomdir_names_its_films_and_the_missing_ones(cli, chest, tmp_path):
    disc = FileSet()
    for number in (1, 2):
        indexed = {"PatientID": "1", "StudyDate": "20200101", "StudyTime": "1200", "StudyID": "1", "SeriesNumber": 1}
        disc.add(dicom(chest, InstanceNumber=number, **indexed))
    disc.write(tmp_path)
    next(tmp_path.rglob("IM000001")).unlink()
    _, out, _ = cli("infer", tmp_path / "DICOMDIR", "--format", "csv")
    assert [row["reason_code"] for row in csv.DictReader(out.splitlines())] == ["", "file_not_found"]


def test_whatever_is_named_gets_a_line(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("text")
    (tmp_path / "empty").mkdir()
    named = [
        tmp_path / "notes.txt",
        tmp_path / "gone.dcm",
        save(report(), tmp_path / "sr.dcm"),
        tmp_path / "empty",
        RG1,
    ]
    status, out, _ = cli("infer", *named, "--format", "csv")
    assert status == 1
    codes = [row["reason_code"] for row in csv.DictReader(out.splitlines())]
    assert codes == ["unknown_format", "file_not_found", "no_image", "no_image", ""]


@pytest.mark.skipif(os.name != "posix", reason="Windows forbids these names")
def test_file_names_stay_text(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "=1+1\n\x1b[2Jx.dcm"
    shutil.copy(RG1, name)
    assert "\x1b" not in cli("infer", name, "--out", "out")[1]
    (row,) = csv.DictReader(cli("infer", name, "--format", "csv")[1].splitlines())
    assert row["input"].startswith("'=1+1")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--model", "nothing"],
        ["--threshold", "7"],
        ["--threshold", "nan"],
        ["--threads", "0"],
        ["--runtime", "abacus"],
        ["--precision", "fp16"],
        ["--at", "1,2,3"],
        ["--model", "ct-nodule"],
        ["--model", "ct-nodule", "--at", "1,5,2,5,3,5"],
    ],
)
def test_a_wrong_call_gets_one_line(cli, arguments):
    status, out, err = cli("infer", RG1, *arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)


def test_an_output_folder_that_cannot_be_made(cli):
    status, _, err = cli("infer", RG1, "--out", RG1 / "below a file")
    assert status == 2
    assert "Cannot write" in err


def test_no_command_is_a_wrong_call():
    with pytest.raises(SystemExit, match="2"):
        main([])


@pytest.mark.parametrize("runtime", ENGINES)
def test_many_cases_keep_their_order_and_answers(chest, runtime):
    model = lungsdk.load(runtime=runtime)
    films = [chest[shift:, shift:] for shift in range(0, 36, 3)]
    assert list(model.predict_many(iter(films))) == [model.predict(film) for film in films]
