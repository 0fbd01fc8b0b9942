"""Points in a CT volume, as people give them: X,Y,Z on the command line, or a table."""

import re
from pathlib import Path

import numpy as np

from lungsdk.core.errors import DataError
from lungsdk.core.limits import MAX_POINTS_TABLE_BYTES, MAX_POINTS_TABLE_ROWS
from lungsdk.tables import Row, keyword, read_table

# Such as x_mm, "x (mm)" and LUNA16's coordX.
ALIASES = {name: axis for axis in "xyz" for name in (f"{axis}_mm", f"{axis}_(mm)", f"{axis}_[mm]", f"coord{axis}")}
# Columns that say whose a point is, without their punctuation, by the DICOM element that they should agree with.
NO_ELEMENT = ""
CASE_COLUMNS = {
    "PatientID": re.compile(r"(pat|patient|patienten|pa[cz]iente|subject|participant|case)(id|no|nr|number)?|pid|mrn"),
    "PatientName": re.compile(r"patients?name"),
    "StudyInstanceUID": re.compile(r"study(instance)?uid"),
    "SeriesInstanceUID": re.compile(r"series(instance)?uid"),
    "SeriesNumber": re.compile(r"series(no|nr|number)"),
    "AccessionNumber": re.compile(r"accession(no|nr|number)?"),
    NO_ELEMENT: re.compile(r"(study|exam|series|scan|file|folder)(id|no|nr|number|name|path|date)?|path"),
}
TOTAL = re.compile(r"((grand |sub-?)?total[es]?|sum|summe|somme|suma|gesamt|totaal|mean|average|итого|合[计計]):?")
# In a row's first cell, where it cannot be a remark such as "total collapse".
SUMMARY = re.compile(r"totals?\b.*|.* total|(avg|median|min|max|sd|std|count):?")
ROUNDING_MM, SUM_ROUNDING_MM = 0.051, 0.3  # in a table with one decimal


class ListedPoint(list[float]):
    """x, y and z, from a row that may be another scan's. `case` is those of its `cells` that say whose it is."""

    def __init__(self, row: Row, case_columns: list[str]) -> None:
        super().__init__(row.number(axis) for axis in "xyz")
        self.line = row.line
        self.cells = {column: cell for column, cell in row.cells.items() if column not in ("x", "y", "z")}
        self.case = {column: row.get(column) for column in case_columns}


def parse_point(text: str) -> list[float]:
    try:
        x, y, z = map(float, text.strip("()[] ").replace("\N{MINUS SIGN}", "-").split(","))
    except ValueError as error:
        raise DataError(
            f"--at takes three numbers with decimal points, such as 72.0,-77.3,191, not {text!r}."
        ) from error
    return [x, y, z]


def read_points(path: Path) -> list[ListedPoint]:
    """Every row but those of totals. The task takes the scan's own, once it has read the scan."""
    rows = read_table(path, list("xyz"), ALIASES, MAX_POINTS_TABLE_BYTES, MAX_POINTS_TABLE_ROWS)
    filled = {column for row in rows for column, cell in row.cells.items() if cell}
    case_columns = sorted(column for column in filled if element_in(column) is not None)
    points = [ListedPoint(row, case_columns) for row in rows if not _is_summary(row)]
    if not points:
        raise DataError(f"{path} lists no points.")
    *above, last = points
    if len(above) > 1 and np.allclose(last, np.sum(above, 0), rtol=0, atol=SUM_ROUNDING_MM):
        return above
    if len(above) > 1 and last not in above and np.allclose(last, np.mean(above, 0), rtol=0, atol=ROUNDING_MM):
        raise DataError(f"{path}, row {last.line}: this is the mean of the rows above. Delete it, or move it up.")
    return points


def element_in(column: str) -> str | None:
    """Which of `CASE_COLUMNS` this is, if any."""
    letters = re.sub("[^a-z]", "", column)
    return next((element for element, names in CASE_COLUMNS.items() if names.fullmatch(letters)), None)


def _is_summary(row: Row) -> bool:
    cells = [keyword(cell) for cell in row.cells.values() if cell]
    return any(map(TOTAL.fullmatch, cells)) or any(map(SUMMARY.fullmatch, cells[:1]))
