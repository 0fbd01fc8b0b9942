"""Axial CT slices at 1 mm, from which the shipped models learn what to refuse."""

from pathlib import Path

import numpy as np

from lungsdk.core.errors import DataError, Refusal
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.readers.plane import read_plane


def read_slices(folder: Path, split: str) -> list[np.ndarray]:
    """Each slice of the split, in HU."""
    return [_hu(row.file("file")) for row in LabelledSet.read(folder, ["file", "split"]).in_split(split)]


def _hu(path: Path) -> np.ndarray:
    try:
        return read_plane(path).pixels
    except Refusal as refusal:
        raise DataError(f"{path}: {refusal}") from refusal
