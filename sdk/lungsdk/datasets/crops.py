"""Axial crops of nodules, rated benign or malignant: files, or the arrays of `crops.npz`. See docs/data.md."""

import zipfile
from pathlib import Path

import numpy as np

from lungsdk.core.errors import DataError
from lungsdk.datasets.labelled_set import LabelledCase
from lungsdk.tables import Row, keyword

LABELS = ("benign", "malignant")
DIAMETER = "the readers' diameter"


def labelled_crops(rows: list[Row]) -> list[LabelledCase | None]:
    """None for a nodule that the readers left undecided."""
    arrays = None if "file" in rows[0].cells else _read_crops(rows[0].path.with_name("crops.npz"))
    return [_labelled(row, arrays) for row in rows]


def _labelled(row: Row, arrays: dict[str, np.ndarray] | None) -> LabelledCase | None:
    if keyword(row.text("label")) == "indeterminate":
        return None
    label = {"0": "benign", "1": "malignant"}.get(row.text("label")) or row.choice("label", LABELS)
    sizes = {DIAMETER: row.number("diameter_mm")} if row.get("diameter_mm") else {}
    if arrays is None:
        return LabelledCase(row.file("file"), label, row.file("mask") if row.get("mask") else None, sizes)
    index = row.number("index")
    if not (index.is_integer() and 0 <= index < len(arrays["hu"])):
        raise row.fault("index", "is not that of a crop")
    sizes |= {"a reader's area in pixels": float(arrays["mask"][int(index)].sum())} if "mask" in arrays else {}
    return LabelledCase(arrays["hu"][int(index)], label, sizes=sizes)


def _read_crops(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path) as arrays:
            return {"hu": arrays["hu"], **({"mask": arrays["mask"]} if "mask" in arrays else {})}
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise DataError(f"The manifest has no column `file`, and {path} is missing, damaged or lacks `hu`.") from error
