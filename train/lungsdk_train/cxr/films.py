"""Labelled films on the model's grid, read by the SDK's own reader."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from lungsdk.core.errors import DataError, Refusal
from lungsdk.datasets.films import LabelledFilm
from lungsdk.imaging.film import to_grid
from lungsdk.readers.film import read_film
from lungsdk_train.cxr.contrast import SIZE
from lungsdk_train.cxr.lungs import lung_box, lung_field, nodule_sites


@dataclass(frozen=True)
class TrainingFilm:
    """`boxes`, `lungs` and `sites` are shares of the grid."""

    label: LabelledFilm
    image: np.ndarray
    boxes: np.ndarray
    lungs: np.ndarray
    sites: np.ndarray


def load_films(labels: Iterable[LabelledFilm]) -> list[TrainingFilm]:
    films = []
    for label in tqdm(labels, "reading films", mininterval=5):
        try:
            grid = to_grid(read_film(label.path), SIZE)
        except Refusal as refusal:
            if refusal.status == "error":
                raise DataError(f"{label.path}: {refusal}") from refusal
            tqdm.write(f"Left out {label.path}: {refusal}", sys.stderr)
            continue
        boxes = grid.from_film(np.reshape([box.corners for box in label.boxes], (-1, 4)))
        field = lung_field(grid.image)
        films.append(TrainingFilm(label, grid.image, boxes, lung_box(field), nodule_sites(field)))
    return films
