"""Which rows of a points table are a scan's own."""

import json

import numpy as np
import pytest

from lungsdk import LungSDKError, Volume
from lungsdk.core.errors import Refusal
from lungsdk.readers.ct import read_volume
from lungsdk.tables.points import read_points
from lungsdk.tasks.ct.points import check_points, points_of
from support.dicoms import ct_slices, save_series

SLICES = ct_slices(lambda at: at[..., 0] - 900, [(0, 0, z) for z in range(3)], PatientID="00417", SeriesNumber=2)
WITHOUT_HEADER = Volume.from_array(np.zeros((3, 3, 3)), spacing=(1, 1, 1))


@pytest.fixture
def chosen(tmp_path):
    def choose(columns, cases, source="exports/Case-7", volume=None):
        """The numbers, from 1, of the rows that are taken."""
        rows = "".join(f"{case},{number},{number**3},1\n" for number, case in enumerate(cases, 1))
        (tmp_path / "points.csv").write_text(f"{columns},x,y,z\n{rows}")
        at = read_points(tmp_path / "points.csv")
        return points_of(volume or read_volume(SLICES), source, at)[:, 0].tolist()

    return choose


@pytest.mark.parametrize(
    ("columns", "cases", "expected"),
    [
        ("patient_id", ["00417", "00418", "00417"], [1, 3]),
        ("MRN", ["418", "417"], [2]),
        ("Subject", ["case_6", "case_7"], [2]),
        ("Patient ID", ["Case-7", "00417"], [2]),
        ("Patient ID", ["00417", ""], [1, 2]),
        ("Patient's Name", ["Other Name", "name private", "Private^Name"], [2, 3]),
        ("SeriesInstanceUID", ["1.2.3.4", "1.2.34"], [1]),
        ("Case #,Series No.", ["417,2", "417,3", "418,2"], [1]),
        ("patient,scan date", ["418,May", "417,June"], [2]),
        ("Paciente", ["418", "417"], [2]),
        ("Пациент", ["00418", "00417"], [2]),
        ("id", ["1", "2"], [1, 2]),
        ("patient,nodule", ["417,1", "417,Subtotal", "418,1"], [1]),
        ("nodule,note", ["1,total collapse", "2,max"], [1, 2]),
        ("series,note", ["thin,a", "thin,b"], [1, 2]),
    ],
)
def test_a_series_takes_its_own_rows(chosen, columns, cases, expected):
    assert chosen(columns, cases) == expected


@pytest.mark.parametrize(
    ("columns", "cases", "message"),
    [
        ("patient_id", ["00418"], "this scan's patient_id"),
        ("case", ["1", "2"], "this scan's case"),
        ("patient_id,seriesuid", ["00417,1.2.9"], "this scan's seriesuid"),
        ("patient_id", ["00417", "", "00418"], "Row 3 of the points table has no patient_id"),
        ("patient_id", ["00417", "417"], "leading zeros"),
        ("scan", ["baseline", "follow-up"], "more than one scan"),
    ],
)
def test_rows_that_may_be_another_scans(chosen, columns, cases, message):
    with pytest.raises(Refusal, match=message) as caught:
        chosen(columns, cases)
    assert (caught.value.code, "41" in caught.value.message) == ("invalid_row", False)


def test_a_numbered_folder_is_no_patient(chosen):
    with pytest.raises(Refusal, match="this scan's patient"):
        chosen("patient", ["1", "2"], "study/2")


def test_a_volume_file_is_known_by_its_name(chosen):
    assert chosen("seriesuid", ["1.2.8", "1.2.9"], "subset0/1.2.9.mhd", WITHOUT_HEADER) == [2]
    assert chosen("file", ["ct\\a.nii.gz", "ct\\b.nii.gz"], "a.nii.gz", WITHOUT_HEADER) == [1]
    assert chosen("patient_id", ["a", "a"], "scan.nrrd", WITHOUT_HEADER) == [1, 2]
    with pytest.raises(Refusal, match="more than one patient_id"):
        chosen("patient_id", ["a", "b"], "scan.nrrd", WITHOUT_HEADER)
    with pytest.raises(Refusal, match="this scan's seriesuid"):
        chosen("seriesuid", ["1.2.8"], "1.2.9.mhd", WITHOUT_HEADER)


def test_the_limit_is_for_one_scan(chosen, tmp_path):
    assert chosen("patient_id", range(1200)) == [418]
    (tmp_path / "many.csv").write_text("x,y,z\n" + "1,2,3\n" * 1001)
    with pytest.raises(LungSDKError, match="1,001 points"):
        check_points(read_points(tmp_path / "many.csv"))


def test_from_the_command_line(cli, tmp_path):
    (tmp_path / "points.csv").write_text("Patient;x;y;z\n418;1;1;1\n417;2;2;1\nTotal;3;3;2\n")
    options = ("--model", "ct-nodule", "--at", "9,9,1", "--points", tmp_path / "points.csv", "--format", "jsonl")
    _, out, _ = cli("infer", save_series(SLICES, tmp_path / "series"), *options)
    assert [each["at"] for each in json.loads(out)["findings"]] == [[9, 9, 1], [2, 2, 1]]
