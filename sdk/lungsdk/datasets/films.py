"""Labelled films, with their boxes."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lungsdk.core.errors import DataError
from lungsdk.datasets.labelled_set import LabelledSet, patient_of
from lungsdk.tables import Row, keyword

STANDS_FOR = "stands_for"
LABELS = dict.fromkeys(("false", "no", "negative", "normal", "no nodule", "non nodule", "no finding"), False)
LABELS |= dict.fromkeys(("true", "yes", "positive", "nodule", "mass"), True)


@dataclass(frozen=True)
class Box:
    corners: tuple[float, ...]  # x0, y0, x1, y1 in the film's pixels
    finding: str


@dataclass(frozen=True)
class LabelledFilm:
    path: Path
    patient: str
    positive: bool
    findings: frozenset[str]
    view: str
    sex: str
    age: float | None
    boxes: list[Box] = field(default_factory=list)


def labelled_films(labelled: LabelledSet, rows: list[Row]) -> list[LabelledFilm]:
    """The films of `rows`. Every row of the set is checked."""
    films: dict[Path, LabelledFilm] = {}
    for row in labelled.rows:
        film = _film(row)
        if films.setdefault(film.path, film) is not film:
            raise row.fault("file", "is listed twice")
    for row in labelled.boxes:
        boxed = films.get(row.file("file"))
        if boxed is None or not boxed.positive:
            raise row.fault("file", f"is not a film with label 1 in {labelled.path.name}")
        boxed.boxes.append(_box(row))
    return [films[row.file("file")] for row in rows]


def films_stood_for(rows: list[Row]) -> np.ndarray | None:
    """How many films each stands for, where the table says that they are an uneven sample."""
    if not any(STANDS_FOR in row.cells for row in rows):
        return None
    if not any(row.get(STANDS_FOR) for row in rows):
        raise DataError(
            f"{rows[0].path} has an empty {STANDS_FOR} column, so its films are no fair sample and would flatter the "
            "model. Read both the flagged films and the worklist's sample of the rest, and export the reads again."
        )
    for row in rows:
        if not row.number(STANDS_FOR) > 0:
            raise row.fault(STANDS_FOR, "must be more than 0")
    return np.array([row.number(STANDS_FOR) for row in rows])


def is_positive(row: Row) -> bool:
    if (word := keyword(row.text("label").replace("_", " ").replace("-", " "))) in LABELS:
        return LABELS[word]
    if not word[:1].isdigit() or row.number("label") not in (0, 1):
        raise row.fault("label", "must be 0 or 1")
    return bool(row.number("label"))


def _film(row: Row) -> LabelledFilm:
    findings = {keyword(name) for name in row.get("findings").split("|")}
    return LabelledFilm(
        path=row.file("file"),
        patient=patient_of(row),
        positive=is_positive(row),
        findings=frozenset(findings - {"", "no finding"}),
        view=keyword(row.get("view")).upper(),
        sex=keyword(row.get("sex")).upper(),
        age=row.number("age") if row.get("age") else None,
    )


def _box(row: Row) -> Box:
    x0, y0, x1, y1 = (row.number(column) for column in ("x0", "y0", "x1", "y1"))
    if x1 <= x0 or y1 <= y0:
        raise row.fault("x1 and y1", "must be greater than x0 and y0")
    return Box((x0, y0, x1, y1), keyword(row.get("finding")))
