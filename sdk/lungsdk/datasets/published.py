"""JSRT and NIH ChestX-ray14 as they are published, read in place as the rows of a manifest and of its boxes."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lungsdk.core.errors import DataError
from lungsdk.tables import Row, keyword, read_table

JSRT_FILM = r"JPC(LN|NN)\d{3}\.IMG"
JSRT_PIXEL_MM = 0.175
JSRT_COLUMNS = ("file", "subtlety", "size", "age", "sex", "x", "y")
NIH_TABLE = r"Data_Entry_2017.*\.csv"
NIH_COLUMNS = {
    "image_index": "file",
    "finding_labels": "findings",
    "finding_label": "finding",
    "patient_age": "age",
    "patient_gender": "sex",
    "patient_sex": "sex",
    "view_position": "view",
    "bbox_[x": "x",
    "h]": "h",
}
SPLIT_OF_TENTH = ["train"] * 7 + ["val"] + ["test"] * 2
LESIONS = {"nodule", "mass"}


class Published(NamedTuple):
    mark: str  # the pattern of a file that only this set has
    read: Callable[[Path], tuple[list[Row], list[Row]]]  # films and boxes


def published_set(folder: Path) -> str | None:
    return next((name for name, each in PUBLISHED.items() if _find(folder, each.mark)), None)


def split_by_hash(patient: str) -> str:
    """70, 10 and 20 in a hundred. A patient's side does not depend on which others were downloaded."""
    tenth = int.from_bytes(hashlib.sha256(patient.encode()).digest()[:8], "big") % 10
    return SPLIT_OF_TENTH[tenth]


def _find(folder: Path, pattern: str) -> dict[str, Path]:
    """By upper-case name. Archives unpack into up to two levels of folders."""
    paths = sorted(path for depth in ("*", "*/*", "*/*/*") for path in folder.glob(depth))
    return {path.name.upper(): path for path in paths if re.fullmatch(pattern, path.name, re.IGNORECASE)}


def _jsrt(folder: Path) -> tuple[list[Row], list[Row]]:
    films = {
        name: Row(path, 0, {"file": path.name, "label": str(int(name.startswith("JPCLN"))), "patient_id": name}, ",")
        for name, path in _find(folder, JSRT_FILM).items()
    }
    boxes = []
    for table in _find(folder, r"CLNDAT_EN\.txt").values():
        for number, line in enumerate(table.read_text("latin-1").splitlines(), 1):
            row = Row(table, number, dict(zip(JSRT_COLUMNS, line.split(), strict=False)), "\t")
            if film := films.get(row.get("file").upper()):
                half = row.number("size") / JSRT_PIXEL_MM / 2
                boxes.append(_box(film, row.number("x") - half, row.number("y") - half, 2 * half, 2 * half, "nodule"))
    return list(films.values()), boxes


def _nih(folder: Path) -> tuple[list[Row], list[Row]]:
    """The films that are there, since the set comes in twelve archives."""
    pictures, table = _find(folder, r"\d{8}_\d{3}\.png"), max(_find(folder, NIH_TABLE).values())
    films = {}
    for row in read_table(table, ["file", "findings", "patient_id"], NIH_COLUMNS):
        if picture := pictures.get(row.text("file").upper()):
            positive = LESIONS & set(map(keyword, row.text("findings").split("|")))
            # NIH's own split puts every box in `test`, which would leave a detector none to learn from.
            cells = {"label": str(int(bool(positive))), "split": split_by_hash(row.text("patient_id"))}
            cells |= {"file": picture.name, "age": row.get("age").removesuffix("Y").strip()}
            cells["age"] = cells["age"] if cells["age"].isdigit() else ""
            films[picture.name.upper()] = replace(row, path=picture, line=0, cells=row.cells | cells)
    if not films:
        raise DataError(f"{folder} holds {table.name}, but none of its films. Unpack the images_*.tar.gz files there.")
    boxes = [
        _box(film, row.number("x"), row.number("y"), row.number("w"), row.number("h"), row.text("finding"))
        for path in _find(folder, r"BBox_List_2017\.csv").values()
        for row in read_table(path, ["file", "finding", *"xywh"], NIH_COLUMNS)
        if (film := films.get(row.text("file").upper())) and keyword(row.text("finding")) in LESIONS
    ]
    return list(films.values()), [box for box in boxes if box.get("label") == "1"]


def _box(film: Row, x: float, y: float, width: float, height: float, finding: str) -> Row:
    corners = {"x0": x, "y0": y, "x1": x + width, "y1": y + height, "finding": finding}
    return replace(film, cells=film.cells | {name: str(value) for name, value in corners.items()})


PUBLISHED = {"jsrt": Published(JSRT_FILM, _jsrt), "nih-cxr": Published(NIH_TABLE, _nih)}
