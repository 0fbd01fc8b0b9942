"""Rated CT nodules as 32 mm cubes: a folder with `cubes.npz` and `manifest.csv`. docs/data.md gives the format."""

import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lungsdk.bundle.manifest import SplitRecord
from lungsdk.core.errors import DataError
from lungsdk.datasets.labelled_set import LabelledSet, patient_of
from lungsdk.tables import Row

COLUMNS = ("index", "patient_id", "split", "ratings", "diameter_mm", "volume_mm3")
HU_RANGE = (-1024, 300)  # what a cube's bytes span
UNDECIDED = 3  # the rating between benign and malignant


@dataclass(frozen=True)
class Cube:
    """`hu` and `mask` are (z, y, x) at 1 mm, centred on the nodule. The rest is what its readers recorded."""

    index: int
    hu: np.ndarray
    mask: np.ndarray
    patient: str
    split: str
    ratings: tuple[int, ...]
    diameter_mm: float
    volume_mm3: float

    @property
    def malignant(self) -> bool | None:
        median = np.median(self.ratings)
        return None if median == UNDECIDED else bool(median > UNDECIDED)


def read_cubes(folder: Path, splits: Collection[str], recorded: SplitRecord | None = None) -> list[Cube]:
    labelled = LabelledSet.read(folder, COLUMNS)
    folder = labelled.path.parent
    try:
        with np.load(folder / "cubes.npz") as arrays:
            images, masks = arrays["image"], arrays["mask"]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise DataError(f"{folder / 'cubes.npz'} is missing or damaged, or lacks `image` and `mask`.") from error
    if images.dtype != np.uint8 or images.shape[1:] != (32, 32, 32) or masks.shape != images.shape:
        raise DataError(f"{folder / 'cubes.npz'} must hold uint8 `image` and `mask`, both shaped (n, 32, 32, 32).")
    cubes = [
        _cube(row, split, images, masks)
        for row, split in zip(labelled.rows, labelled.splits(recorded), strict=True)
        if split in splits
    ]
    if missing := set(splits) - {cube.split for cube in cubes}:
        raise DataError(f"{folder} has no cube whose split is {min(missing)}.")
    return cubes


def _cube(row: Row, split: str, images: np.ndarray, masks: np.ndarray) -> Cube:
    index, ratings = row.number("index"), row.text("ratings").split()
    if not (index.is_integer() and 0 <= index < len(images) and masks[int(index)].any()):
        raise row.fault("index", "is not that of a cube with a mask")
    if not set(ratings) <= set("12345"):
        raise row.fault("ratings", "must be whole numbers from 1 to 5, with spaces between them")
    return Cube(
        index=int(index),
        hu=images[int(index)] * np.float32(np.ptp(HU_RANGE) / 255) + HU_RANGE[0],
        mask=masks[int(index)].astype(bool),
        patient=patient_of(row),
        split=split,
        ratings=tuple(map(int, ratings)),
        diameter_mm=row.number("diameter_mm"),
        volume_mm3=row.number("volume_mm3"),
    )
