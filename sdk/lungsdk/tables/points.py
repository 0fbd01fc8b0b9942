"""Points in a CT volume, as people give them: X,Y,Z on the command line, or a table."""

from pathlib import Path

from lungsdk.core.errors import DataError
from lungsdk.tables import read_table

# Such as x_mm, "x (mm)" and LUNA16's coordX.
ALIASES = {name: axis for axis in "xyz" for name in (f"{axis}_mm", f"{axis}_(mm)", f"{axis}_[mm]", f"coord{axis}")}
CASE_COLUMNS = ("patient_id", "seriesuid", "series_uid")


def parse_point(text: str) -> list[float]:
    try:
        x, y, z = map(float, text.strip("()[] ").replace("\N{MINUS SIGN}", "-").split(","))
    except ValueError as error:
        raise DataError(
            f"--at takes three numbers with decimal points, such as 72.0,-77.3,191, not {text!r}."
        ) from error
    return [x, y, z]


def read_points(path: Path) -> list[list[float]]:
    rows = read_table(path, list("xyz"), ALIASES)
    if not rows:
        raise DataError(f"{path} lists no points.")
    for column in CASE_COLUMNS:
        if len({row.get(column) for row in rows} - {""}) > 1:
            raise DataError(f"{path} has more than one {column}. List the points of one series.")
    return [[row.number(axis) for axis in "xyz"] for row in rows]
