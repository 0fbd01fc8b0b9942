"""The points that a user asks about: checked before any file is read, and matched to the scan once it is."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lungsdk.core.errors import LungSDKError, Refusal
from lungsdk.core.limits import MAX_POINTS
from lungsdk.imaging.volume import Volume
from lungsdk.readers.ct import FILE_SUFFIXES
from lungsdk.readers.dicom.instance import valid_uid
from lungsdk.readers.dicom.patient import header_text
from lungsdk.tables import keyword
from lungsdk.tables.points import CASE_COLUMNS, NO_ELEMENT, ListedPoint, element_in

IDS = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID")
type Points = Sequence[Sequence[float]] | Sequence[float] | np.ndarray


def check_points(at: Points) -> np.ndarray:
    how = "in patient coordinates (LPS, mm): --at X,Y,Z or --points CSV, or at=[(x, y, z)] in Python"
    try:
        points = np.atleast_2d(np.asarray(at, float))
    except (TypeError, ValueError) as error:
        raise LungSDKError(f"Give each point as three numbers {how}.") from error
    if not points.size:
        raise LungSDKError(f"This model measures the nodule at a point. Give one {how}.")
    if points.shape[1:] != (3,) or not np.isfinite(points).all():
        raise LungSDKError(f"Give each point as three numbers {how}.")
    by_case = Counter(tuple(each.case.values()) for each in _listed(at))
    for_one_scan = len(points) - by_case.total() + max(by_case.values(), default=0)
    if for_one_scan > MAX_POINTS:
        raise LungSDKError(f"There are {for_one_scan:,} points, and the limit is {MAX_POINTS:,}.")
    return points


def points_of(volume: Volume, source: Any, at: Points) -> np.ndarray:
    """`at` without a table's rows for other scans. Raises `Refusal` if the table has none that is surely this one's."""
    rows = _listed(at)
    if not rows:
        return check_points(at)
    file_name = _file_name(Path(source).absolute().as_posix()) if isinstance(source, str | os.PathLike) else ""
    stated = _stated_names(volume, file_name)
    # A folder called "2", or series 2, says nothing of patient 2. A volume file has only its name.
    any_name = set(filter(_is_telling, {file_name}.union(*stated.values()))) if volume.header else {file_name} - {""}
    unmatched = []
    for column in rows[0].case:
        own = stated.get(element_in(column) or NO_ELEMENT, set())
        if matching := _rows_naming(own, rows, column) or _rows_naming(any_name, rows, column):
            rows = matching
        elif own:
            raise Refusal("invalid_row", f"No row of the points table has this scan's {column}")
        else:
            unmatched.append(column)
    # A column of any other name, in any language, shows what it is by holding this scan's id.
    ids = set(filter(_is_telling, set().union(*(stated.get(element, ()) for element in IDS))))
    for column in sorted({column for row in rows for column in row.cells} - rows[0].case.keys()):
        rows = _rows_naming(ids, rows, column) or rows
    for column in unmatched:
        if len({row.case[column] for row in rows} - {""}) > 1:
            raise Refusal("invalid_row", f"The points table has more than one {column}, and none is this scan's")
    lines = {row.line for row in rows}
    return check_points(at)[[not isinstance(each, ListedPoint) or each.line in lines for each in at]]


def _listed(at: Points) -> list[ListedPoint]:
    return [each for each in at if isinstance(each, ListedPoint)]


def _stated_names(volume: Volume, file_name: str) -> dict[str, set[str]]:
    """How a table may write each element that the scan states."""
    if not volume.header:  # LUNA16 names each volume by its series
        return {"SeriesInstanceUID": {file_name}} if "." in file_name and valid_uid(file_name) else {}
    header = volume.header(0)[0]
    stated = {element: {header_text(header, element)} for element in CASE_COLUMNS if element != NO_ELEMENT}
    family, _, given = header_text(header, "PatientName").partition("^")
    stated["PatientName"].add(given + family)
    return {element: names - {""} for element, names in stated.items()}


def _rows_naming(names: set[str], rows: list[ListedPoint], column: str) -> list[ListedPoint]:
    """An empty cell is taken as its neighbours' only where they all agree, as when cells are merged."""
    cells = {row.cells.get(column, "") for row in rows} - {""}
    plain = set(map(_plain, names)) - {""}
    ours = {cell for cell in cells if {_plain(cell), _plain(_file_name(cell))} & plain}
    if len({cell for cell in ours if cell.isdigit()}) > 1:
        raise Refusal("invalid_row", f"The points table has this scan's {column} with and without leading zeros")
    if ours and ours == cells:
        return rows
    if ours and (blank := next((row for row in rows if not row.cells.get(column)), None)):
        raise Refusal("invalid_row", f"Row {blank.line} of the points table has no {column}, so it may be another's")
    return [row for row in rows if row.cells.get(column) in ours]


def _is_telling(name: str) -> bool:
    return not re.fullmatch(r"\d{0,3}", name)


def _plain(name: str) -> str:
    """Without what typing and spreadsheets change: case, separators and leading zeros. A UID keeps its dots."""
    return re.sub(r"^0+(?=.)", "", re.sub(r"[\s^,_-]", "", keyword(name)))


def _file_name(path: str) -> str:
    name = Path(path.replace("\\", "/")).name
    return next((name[: -len(suffix)] for suffix in FILE_SUFFIXES if name.lower().endswith(suffix)), name)
