"""Tables as people save them."""

import openpyxl
import pytest

from lungsdk import DataError
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.tables.points import read_points
from support.common import read_labelled_films


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\n1.5,-2,30\n",
        "\ufeffX_MM;Y_MM;Z_MM\r\n1,5;-2;30\r\n",
        "Nodules, as clicked\n\nnote\tz (mm)\ty (mm)\tx (mm)\n\t\t\t\nupper\t30\t-2\t1.5\n\n",
        'coordX, coordY, coordZ,\r"1,5", -2, 30,\r',
    ],
)
def test_points(tmp_path, text):
    (tmp_path / "points.csv").write_bytes(text.encode())
    assert read_points(tmp_path / "points.csv") == [[1.5, -2, 30]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"x,y\n1,2\n", "column z"),
        (b"x,y,z\n", "no points"),
        (b"x,y,z\n1,,3\n", "row 2: y is empty"),
        (b"x,y,z\n1,2,3\n1,nan,3\n", "row 3: y must be a number"),
        (b"x,y,z\n1,5,2,5,3,5\n", "more values than columns"),
        (b'x,y,z\n"1,234",2,3\n', "ambiguous"),
        (b"x,y,z,x_mm\n1,2,3,4\n", "same name"),
        (b"n,x,y,z\n1,1,2,3\n2,3,8,5\nMittel,2,5,4\n", "row 4: this is the mean"),
        pytest.param(b"x,y,z\n" + b"1,2,3\n" * 20_001, "limit of 20,000 rows", id="rows"),
        pytest.param(b"\xff" * (2**22 + 1), "limit of 4,194,304 bytes", id="bytes"),
        ("x,y,z\n1,2,3".encode("utf-16"), "UTF-8"),
    ],
)
def test_points_that_would_have_to_be_guessed(tmp_path, text, message):
    (tmp_path / "points.csv").write_bytes(text)
    with pytest.raises(DataError, match=message):
        read_points(tmp_path / "points.csv")


@pytest.mark.parametrize(
    "last", ["Total,5,7,9.5", "TOTAL:,,,", ",Grand total,,", "Mean,2.5,3.5,4.8", ",5,7,9.5", "Summe,5.0,7.0,9.5"]
)
def test_a_totals_row_is_no_point(tmp_path, last):
    (tmp_path / "points.csv").write_text(f"nodule,x,y,z\n1,1,2,3\n2,4,5,6.5\n{last}\n")
    assert read_points(tmp_path / "points.csv") == [[1, 2, 3], [4, 5, 6.5]]


def test_a_manifest_with_boxes(tmp_path):
    (tmp_path / "manifest.csv").write_text(
        "File;Label;Patient ID;Split\nimages\\a.png;TRUE;p;Train.\nb.png;0,0;q;\xa0val\n", "utf-8"
    )
    (tmp_path / "boxes.csv").write_text("file,x0,y0,x1,y1\nimages/a.png,1,2,3.5,4\n")
    first, second = read_labelled_films(tmp_path)
    assert (first.path, first.positive) == (tmp_path / "images/a.png", True)
    assert LabelledSet.read(tmp_path).stated_splits == ["train", "val"]
    assert (first.boxes[0].corners, second.boxes) == ((1, 2, 3.5, 4), [])


@pytest.mark.parametrize(
    ("rows", "message"),
    [("a,1,p,train\nb,0,p,test", "in both train and test"), ("a,1,p,val\na,0,q,val", "twice"), ("a,2,p,val", "label")],
)
def test_manifests_that_would_mislead(tmp_path, rows, message):
    (tmp_path / "manifest.csv").write_text(f"file,label,patient_id,split\n{rows}\n")
    with pytest.raises(DataError, match=message):
        read_labelled_films(tmp_path)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_notes_a_title_and_numbers_as_text(tmp_path):
    table = [["Clicks,\nchecked"], [], ["Z", "y (mm)", " X "], [], [30, "-2", "1,5"]]
    assert read_points(workbook(tmp_path / "a.XLSX", notes=[["x marks the spot"]], clicks=table)) == [[1.5, -2, 30]]


def test_a_small_workbook_that_unpacks_past_the_limit(tmp_path):
    path = workbook(tmp_path / "a.xlsx", one=[list("xyz"), *([1, 2, 3, f"{row}" + "a" * 30_000] for row in range(150))])
    assert path.stat().st_size < 2**16
    with pytest.raises(DataError, match="unpacks to over the limit of 4,194,304"):
        read_points(path)


def test_a_workbook_names_its_faults(tmp_path):
    with pytest.raises(DataError, match="row 4: y is empty"):
        read_points(workbook(tmp_path / "a.xlsx", one=[["two\nlines"], list("xyz"), [], [1, None, 3]]))
    with pytest.raises(DataError, match="several sheets: one, two"):
        read_points(workbook(tmp_path / "b.xlsx", one=[list("xyz"), [1, 2, 3]], two=[list("xyz"), [4, 5, 6]]))
    (tmp_path / "c.xls").write_bytes(b"\xd0\xcf\x11\xe0")
    with pytest.raises(DataError, match="Save it as XLSX"):
        read_points(tmp_path / "c.xls")
