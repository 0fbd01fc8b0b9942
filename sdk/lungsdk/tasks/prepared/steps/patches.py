"""`cxr-patches`: overlapping patches of a film, less those that say little."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lungsdk.core.errors import Refusal
from lungsdk.datasets.films import is_positive
from lungsdk.imaging.film import to_grid
from lungsdk.readers.film import read_film
from lungsdk.readers.plane import Picture
from lungsdk.tables import Row
from lungsdk.tasks.prepared.steps import Step, View

LABELS = ("no nodule seen", "nodule")
CELLS = 8  # to a patch's side
CRITICAL_T = -1.67  # one-sided 5%, at the 63 or more degrees of freedom that a patch's cells give
DARK_SHARE = 0.4


@dataclass(frozen=True)
class Patches(Step):
    film_size: int = 512
    patch_size: int = 256
    selection: str = "t-test"
    pooling: str = "mean"  # or "strongest"

    def read(self, source: Any) -> Picture:
        film = read_film(source)
        image = to_grid(film, self.film_size).image
        if not image.any():
            raise Refusal("no_image", "The picture is blank")
        return Picture(np.rint(image * 255).astype(np.uint8), source=film.source)

    def views(self, picture: Picture, mask: np.ndarray | None) -> list[View]:
        film, side = picture.pixels, self.patch_size
        patches = [
            patch for row in sliding_window_view(film, (side, side))[:: side // 2, :: side // 2] for patch in row
        ]
        merit = SELECTIONS[self.selection](film, patches)
        kept = merit >= min(0, merit.max())
        return [View({"input": patch[None]}) for patch, keep in zip(patches, kept, strict=True) if keep]

    def answer(self, probabilities: np.ndarray) -> np.ndarray:
        if self.pooling == "strongest":
            return probabilities[probabilities[:, 1].argmax()]
        return super().answer(probabilities)

    def label(self, row: Row) -> str:
        return LABELS[is_positive(row)]


def _detail(film: np.ndarray, patches: list[np.ndarray]) -> np.ndarray:
    """Welch's t-test of each patch's cells against the film's, on the spread of brightness within a cell."""
    cell = len(patches[0]) // CELLS
    whole, *parts = (
        sliding_window_view(image, (cell, cell))[::cell, ::cell].std((2, 3)).ravel() for image in (film, *patches)
    )
    error = np.sqrt(np.var(parts, 1, ddof=1) / len(parts[0]) + whole.var(ddof=1) / len(whole) + 1e-12)
    return (np.mean(parts, 1) - whole.mean()) / error - CRITICAL_T


def _darkness(film: np.ndarray, patches: list[np.ndarray]) -> np.ndarray:
    """How much of each patch is darker than this film's mean, as lung is."""
    level = film.mean()
    return np.array([(patch < level).mean() for patch in patches]) - DARK_SHARE


# Each gives a patch's merit. One below zero is dropped, unless it is the film's best.
SELECTIONS = {"t-test": _detail, "threshold": _darkness, "none": lambda film, patches: np.zeros(len(patches))}
