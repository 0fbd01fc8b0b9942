"""A film, and its way to a model's grid."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from lungsdk.imaging.borders import Region
from lungsdk.imaging.shrinking import shrink

type Luts = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Acquisition:
    """What a header says of a film beyond its LUTs."""

    unwindowed: Luts | None = None  # the LUTs without their VOI step, if they have one
    develop: Luts | None = None  # for a detector's raw values, in place of the LUTs and before any shrinking
    opening: np.ndarray | None = None  # True where no shutter hides the film
    spacing_mm: tuple[float, float] | None = None  # across and down
    side_at_right: str | None = None  # the patient's side that lies on the picture's right


@dataclass(frozen=True)
class Reduction:
    """Says that a film's pixels are already the block means of this `region` of it."""

    region: Region
    read_whole: "Callable[[], Film]"


@dataclass(frozen=True)
class Film:
    """Stored `pixels` (rows, columns), and `apply_luts`, which turns them into brightness with bones white.

    The two stay apart so that the LUTs can run after shrinking, on a small share of the pixels.
    """

    pixels: np.ndarray
    apply_luts: Luts = np.asarray
    source: dict[str, str | None] | None = None
    reduction: Reduction | None = None
    read_acquisition: Callable[[], Acquisition] = Acquisition

    @property
    def region(self) -> Region:
        """The part of the whole film that `pixels` cover."""
        return self.reduction.region if self.reduction else (0, 0, self.pixels.shape[1], self.pixels.shape[0])

    def whole(self) -> "Film":
        return replace(self.reduction.read_whole(), apply_luts=self.apply_luts) if self.reduction else self

    def shrunk(self, size: int) -> "Film":
        """Less its flat borders, and to no less than `size` a side."""
        if self.reduction:
            return self
        means, region = shrink(self.pixels, size)
        return replace(self, pixels=means, reduction=Reduction(region, self.whole))


@dataclass(frozen=True)
class Grid:
    """A square float32 `image` from 0 to 1, and the `region` (x0, y0, x1, y1) of the film that it shows."""

    image: np.ndarray
    region: Region

    def to_film(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes (n, 4) as shares of the grid, in the film's pixels."""
        x0, y0, x1, y1 = self.region
        return boxes * np.array([x1 - x0, y1 - y0] * 2) + np.array([x0, y0] * 2)

    def from_film(self, boxes: np.ndarray) -> np.ndarray:
        x0, y0, x1, y1 = self.region
        return (boxes - np.array([x0, y0] * 2)) / np.array([x1 - x0, y1 - y0] * 2)


def to_grid(film: Film, size: int) -> Grid:
    """Stretch the film, less its flat borders, to `size` x `size`."""
    film = film.shrunk(size)
    return Grid(resized(film.apply_luts(film.pixels), size), film.region)


def resized(image: np.ndarray, size: int) -> np.ndarray:
    """Square, and from 0 to 1. The filter is Pillow's bilinear one, but on whole rows at once it is twice as fast."""
    image = image - image[0, 0]  # or rounding would give a flat picture a pattern
    for _ in range(2):
        rows, weights = _taps(len(image), size)
        image = (weights[:, None] @ image.take(rows, 0))[:, 0].T.copy()
    return to_unit_range(image)


def to_unit_range(image: np.ndarray) -> np.ndarray:
    low, high = image.min(), image.max()
    return (image - low) / (high - low or np.float32(1))


@lru_cache(64)
def _taps(count: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of `count` rows make each of `size`, and their weights. Both are (size, taps)."""
    centres = (np.arange(size)[:, None] + 0.5) * count / size
    reach = max(count / size, 1)
    rows = np.floor(centres - reach + 0.5) + np.arange(np.ceil(2 * reach))
    triangle = (1 - np.abs(rows + 0.5 - centres) / reach).clip(0)
    weights = triangle * (rows >= 0) * (rows < count)
    return rows.clip(0, count - 1).astype(np.intp), (weights / weights.sum(1, keepdims=True)).astype(np.float32)
