"""Axial CT slices at 1 mm: a folder with `manifest.csv` and 8-bit images."""

from pathlib import Path

import numpy as np

from lungsdk.datasets import SPLITS
from lungsdk.errors import DataError, Refusal
from lungsdk.readers import read_film
from lungsdk.tables import read_table


def read_slices(folder: Path, split: str) -> list[np.ndarray]:
    """Each slice of the split, in HU."""
    rows = read_table(folder / "manifest.csv", ["file", "split"])
    return [_hu(row.file("file")) for row in rows if row.choice("split", SPLITS) == split]


def _hu(path: Path) -> np.ndarray:
    try:
        return read_film(path).pixels * np.float32(1400 / 255) - 1000
    except Refusal as refusal:
        raise DataError(f"{path}: {refusal}") from refusal
