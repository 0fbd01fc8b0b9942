"""Labelled films: a folder with `manifest.csv` and, optionally, `boxes.csv`. docs/training.md gives the columns."""

from dataclasses import dataclass, field
from pathlib import Path

from lungsdk.errors import DataError
from lungsdk.tables import Row, keyword, read_table

SPLITS = ("train", "val", "test")
LABELS = {"false": False, "no": False, "true": True, "yes": True}


@dataclass(frozen=True)
class Box:
    corners: tuple[float, ...]  # x0, y0, x1, y1 in the film's pixels
    finding: str


@dataclass(frozen=True)
class LabelledFilm:
    path: Path
    patient: str
    split: str
    positive: bool
    findings: frozenset[str]
    view: str
    sex: str
    age: float | None
    boxes: list[Box] = field(default_factory=list)


def read_labelled_films(folder: Path) -> list[LabelledFilm]:
    """Every film that the manifest lists. Without a `split` column they are all `test`."""
    manifest = folder / "manifest.csv" if folder.is_dir() else folder
    films: dict[Path, LabelledFilm] = {}
    rows = read_table(manifest, ["file", "label"])
    check_one_split(rows)
    for row in rows:
        film = _film(row)
        if films.setdefault(film.path, film) is not film:
            raise row.fault("file", "is listed twice")
    if not films:
        raise DataError(f"{manifest} lists no films.")
    if (boxes := manifest.with_name("boxes.csv")).exists():
        for row in read_table(boxes, ["file", "x0", "y0", "x1", "y1"]):
            boxed = films.get(row.file("file"))
            if boxed is None or not boxed.positive:
                raise row.fault("file", f"is not a film with label 1 in {manifest.name}")
            boxed.boxes.append(_box(row))
    return list(films.values())


def check_one_split(rows: list[Row]) -> None:
    """A patient in two splits would make every figure look better than it is."""
    split_of: dict[str, str] = {}
    for row in rows:
        patient, split = row.get("patient_id"), keyword(row.get("split"))
        if patient and split and split_of.setdefault(patient, split) != split:
            raise row.fault("patient_id", f"is in both {split_of[patient]} and {split}")


def in_split(films: list[LabelledFilm], split: str, data: Path) -> list[LabelledFilm]:
    if chosen := [film for film in films if film.split == split]:
        return chosen
    raise DataError(f"{data} has no film whose split is {split}.")


def _film(row: Row) -> LabelledFilm:
    findings = {keyword(name) for name in row.get("findings").split("|")}
    return LabelledFilm(
        path=row.file("file"),
        patient=row.text("patient_id" if "patient_id" in row.cells else "file"),
        split=row.choice("split", SPLITS) if "split" in row.cells else "test",
        positive=_is_positive(row),
        findings=frozenset(findings - {"", "no finding"}),
        view=keyword(row.get("view")).upper(),
        sex=keyword(row.get("sex")).upper(),
        age=row.number("age") if row.get("age") else None,
    )


def _is_positive(row: Row) -> bool:
    if (word := keyword(row.text("label"))) in LABELS:
        return LABELS[word]
    if row.number("label") not in (0, 1):
        raise row.fault("label", "must be 0 or 1")
    return bool(row.number("label"))


def _box(row: Row) -> Box:
    x0, y0, x1, y1 = (row.number(column) for column in ("x0", "y0", "x1", "y1"))
    if x1 <= x0 or y1 <= y0:
        raise row.fault("x1 and y1", "must be greater than x0 and y0")
    return Box((x0, y0, x1, y1), keyword(row.get("finding")))
