"""The one list of labelled cases: a table, class folders or a public set. docs/data.md gives the layouts."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lungsdk.bundle.manifest import SplitRecord
from lungsdk.core.errors import DataError
from lungsdk.core.identity import sha256
from lungsdk.datasets.published import PUBLISHED, published_set
from lungsdk.readers.dicom.patient import header_text, read_header
from lungsdk.readers.folders import files_in, is_stray
from lungsdk.tables import Row, keyword, read_table

SPLITS = ("train", "val", "test")
SPLIT_WORDS = {**{split: split for split in SPLITS}, "training": "train", "valid": "val", "validation": "val"}


@dataclass(frozen=True)
class LabelledCase:
    """A row of a data set: what to read, and the `sizes` that a size-only baseline would go by."""

    source: Any
    label: str
    mask: Path | None = None
    sizes: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class LabelledSet:
    path: Path
    rows: list[Row]
    boxes: list[Row]

    @classmethod
    def read(cls, data: Path, required: Collection[str] = ("file", "label")) -> "LabelledSet":
        if table := find_table(data):
            boxes = _named(table.parent, "boxes")
            listed = read_table(boxes, ["file", "x0", "y0", "x1", "y1"]) if boxes else []
            labelled = cls(table, read_table(table, required), listed)
        elif name := published_set(data):
            labelled = cls(data, *PUBLISHED[name].read(data))
        else:
            labelled = cls(data, _class_folders(data), [])
        if not labelled.rows:
            raise DataError(f"{labelled.path} lists no cases.")
        check_one_split(labelled.rows)
        return labelled

    @property
    def digest(self) -> str:
        """The same for the same cases, wherever they lie and however their table was saved."""
        return sha256(json.dumps([sorted(cell for cell in row.cells.items() if cell[1]) for row in self.rows]).encode())

    @property
    def patients(self) -> list[str]:
        return list(map(patient_of, self.rows))

    @property
    def stated_splits(self) -> list[str] | None:
        return [split_of(row) for row in self.rows] if any("split" in row.cells for row in self.rows) else None

    def record(self, splits: Sequence[str]) -> SplitRecord:
        """For a bundle to keep, so that it is not later measured on the cases that it learnt from."""
        return SplitRecord(self.digest, "".join(str(SPLITS.index(split)) for split in splits))

    def splits(self, recorded: SplitRecord | None = None) -> list[str]:
        """As a model's own training split these rows, or else as they state. Otherwise all are `test`."""
        if recorded and recorded.data == self.digest:
            return [SPLITS[int(digit)] for digit in recorded.rows]
        return self.stated_splits or ["test"] * len(self.rows)

    def in_split(self, split: str, recorded: SplitRecord | None = None) -> list[Row]:
        if chosen := [row for row, own in zip(self.rows, self.splits(recorded), strict=True) if own == split]:
            return chosen
        raise DataError(f"{self.path} has no case whose split is {split}.")


def find_table(data: Path) -> Path | None:
    if not data.exists():
        raise DataError(f"{data} does not exist.")
    return _named(data, "manifest") if data.is_dir() else data


def split_of(row: Row) -> str:
    return SPLIT_WORDS.get(keyword(row.get("split"))) or row.choice("split", SPLITS)


def patient_of(row: Row) -> str:
    """Without that column, each case is its own patient."""
    return row.text("patient_id").casefold() if "patient_id" in row.cells else f"{row.path}:{row.line}"


def check_one_split(rows: list[Row]) -> None:
    """A patient in two splits would make every figure look better than it is."""
    first: dict[str, str] = {}
    for row in rows:
        if (
            row.get("patient_id")
            and row.get("split")
            and first.setdefault(patient_of(row), split_of(row)) != split_of(row)
        ):
            raise row.fault("patient_id", f"is in both {first[patient_of(row)]} and {split_of(row)}")


def _named(folder: Path, stem: str) -> Path | None:
    return min(
        (path for path in folder.iterdir() if path.name.lower() in (f"{stem}.csv", f"{stem}.xlsx")), default=None
    )


def _class_folders(data: Path) -> list[Row]:
    """[SPLIT/]LABEL/[PATIENT/]FILE."""
    if any(path.name.startswith("LIDC-IDRI") for path in (data, *data.iterdir())) and any(data.rglob("*.xml")):
        raise DataError(f"{data} is LIDC-IDRI as it is published. Run `lungsdk prepare` on it first.")
    rows = []
    for path in files_in(data):
        folders = list(path.relative_to(data).parts[:-1])
        if not folders or any(name.startswith((".", "__")) for name in folders):
            continue
        if is_stray(path, arrays=True):
            continue
        cells = {"split": folders.pop(0)} if keyword(folders[0]) in SPLIT_WORDS else {}
        cells |= dict(zip(("label", "patient_id"), folders, strict=False))
        cells |= {"patient_id": patient} if (patient := header_text(read_header(path), "PatientID")) else {}
        rows.append(Row(path, 0, {"file": path.name, **cells}, ","))
    if len({row.get("label") for row in rows} - {""}) < 2:
        raise DataError(f"{data} holds neither a manifest.csv nor a folder of images for each of two labels.")
    return rows
