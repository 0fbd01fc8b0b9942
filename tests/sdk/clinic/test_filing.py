"""A batch never loses a patient, and never overwrites a result."""

from functools import partial

import pydicom
import pytest
from PIL import Image

from lungsdk.readers.dicom.instance import Dicom
from support.dicoms import save
from support.phantoms import current_patients, current_results, drawn_film


@pytest.fixture
def film(release):
    return partial(drawn_film, release)


@pytest.fixture
def out(release):
    return release / "out"


@pytest.fixture
def infer(cli, release, out):
    return partial(cli, "infer", release / "in", "--model", release / "bundles/film", "--out", out)


def contents(out):
    return {path: path.read_bytes() for path in [*out.glob("*.png"), *out.glob("*.dcm"), *out.glob("cases/*")]}


def instance_uids(out):
    return [pydicom.dcmread(path).SOPInstanceUID for path in out.glob("*.dcm")]


def test_a_reused_file_name_leaves_each_patient_in_the_list(infer, film, release, out):
    for dataset in (film(1), film(2, False), film(3, SOPInstanceUID="1.3.1"), film(1)):
        save(dataset, release / "in/film.dcm")
        infer()
    assert [(row[0], row[2]) for row in current_patients(out)] == [("P1", "yes"), ("P2", "no"), ("P3", "yes")]
    page = (out / "index.html").read_text()
    assert ("Flagged: 2" in page, "superseded" in page) == (True, False)


def test_a_reused_name_of_a_picture_too(infer, film, release, out):
    (release / "in").mkdir()
    for number, flagged in enumerate((True, False)):
        Image.fromarray(Dicom(film(number, flagged)).pixels()).save(release / "in/film.png")
        infer()
    assert [each["flagged"] for each in current_results(out)] == [True, False]


def test_a_new_threshold_supersedes_the_result_and_keeps_its_files(infer, film, release, out):
    save(film(1), release / "in/film.dcm")
    infer("--dicom")
    first = contents(out)
    infer("--dicom", "--threshold", "0.95")
    assert [each["flagged"] for each in current_results(out)] == [False]
    assert "Was flagged" in (out / "index.html").read_text()
    infer("--dicom")
    assert first.items() < contents(out).items()
    assert (len(contents(out)), len(set(instance_uids(out)))) == (12, 6)
    assert [each["flagged"] for each in current_results(out)] == [True]


def test_a_corrected_name_supersedes_the_wrong_one(infer, film, release, out):
    for name in ("Wrong^Name", "Right^Name"):
        save(film(1, PatientName=name), release / "in/film.dcm")
        infer("--dicom")
    assert current_patients(out) == [("P1", "Right Name", "yes")]
    assert (len(set(instance_uids(out))), len(list(out.glob("*.rejection.*")))) == (5, 1)
    assert "Check the PACS" in (out / "index.html").read_text()


def test_a_file_that_was_half_copied_is_one_case_and_one_that_is_damaged_later_keeps_its_result(
    infer, film, release, out
):
    path = save(film(1), release / "in/film.dcm")
    whole = path.read_bytes()
    for data, statuses in ((whole[:9000], ["error"]), (whole, ["ok"]), (b"", ["ok", "error"]), (whole, ["ok"])):
        path.write_bytes(data)
        infer()
        assert [each["status"] for each in current_results(out)] == statuses


def test_a_table_of_new_patients_under_the_old_name(cli, release, out):
    for pack_years in (39, 1, 1):
        (release / "rows.csv").write_text(f"age,pack years,cough,fatigue\n61,{pack_years},3,2\n")
        cli("infer", release / "rows.csv", "--model", release / "bundles/clinical", "--out", out)
    assert len({each["score"] for each in current_results(out)}) == len(current_results(out)) == 2
