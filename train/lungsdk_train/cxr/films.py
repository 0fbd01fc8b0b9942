"""Labelled films on the model's grid, read by the SDK's own reader."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from lungsdk.core.errors import DataError, Refusal
from lungsdk.datasets.films import LabelledFilm, labelled_films
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.imaging.film import to_grid
from lungsdk.readers.film import read_film
from lungsdk_train.cxr.contrast import SIZE
from lungsdk_train.cxr.lungs import lung_box, lung_field, nodule_sites
from lungsdk_train.splitting import grouped, hold_out, thinned, thumbnail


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


def split_films(
    data_set: LabelledSet, most: int, seed: int, with_test: bool
) -> tuple[list[str], list[TrainingFilm], list[TrainingFilm]]:
    """Each row's split, the films of `train`, and those of `val`. Data that states its splits is given no `test`."""
    labelled = labelled_films(data_set, data_set.rows)
    # A box is rare and worth most, so films that have one are a kind of their own.
    chosen = thinned([f"{film.positive} {bool(film.boxes)}" for film in labelled], most)
    loaded = {film.label.path: film for film in load_films([labelled[index] for index in chosen])}
    pictures = [thumbnail(loaded[film.path].image) if film.path in loaded else None for film in labelled]
    groups, stated = grouped(data_set.patients, pictures), data_set.stated_splits
    splits = hold_out(stated, [film.positive for film in labelled], groups, seed, with_test and not stated)
    fitting, held_out = (
        [loaded[film.path] for film, own in zip(labelled, splits, strict=True) if own == split and film.path in loaded]
        for split in ("train", "val")
    )
    for split, films in (("train", fitting), ("val", held_out)):
        if len({film.label.positive for film in films}) < 2:
            raise DataError(f"{data_set.path} needs films with label 0 and with label 1 in {split}.")
    return splits, fitting, held_out
