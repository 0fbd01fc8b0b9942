"""A film, and the host's geometry: trim flat borders and resample to a model's grid."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from lungsdk.errors import Refusal

MIN_SIDE = 192  # about 2 mm a pixel, at which a small nodule is four pixels wide
NESTED_BORDERS = 3
BAND_VALUES = 50_000
FLAT_SHARE = 0.04  # of the contrast between lung and spine: a detector's noise, or the ripple of JPEG


@dataclass(frozen=True)
class Reduction:
    """Says that a film holds every `step`-th pixel, smoothed, of one of this `shape`."""

    step: int
    shape: tuple[int, int]
    read_whole: "Callable[[], Film]"


@dataclass(frozen=True)
class Film:
    """Stored `pixels` (rows, columns), and the `tone` curve that turns them into brightness with bones white.

    The two stay apart so that the curve can run after shrinking, on a twentieth of the pixels.
    """

    pixels: np.ndarray
    tone: Callable[[np.ndarray], np.ndarray] = np.asarray
    source: dict[str, str | None] | None = None
    reduction: Reduction | None = None

    def whole(self) -> "Film":
        return self.reduction.read_whole() if self.reduction else self


@dataclass(frozen=True)
class Grid:
    """A square float32 `image` from 0 to 1, and the `region` (x0, y0, x1, y1) of the film that it shows."""

    image: np.ndarray
    region: tuple[int, int, int, int]

    def to_film(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes (n, 4) as shares of the grid, in the film's pixels."""
        x0, y0, x1, y1 = self.region
        return boxes * np.array([x1 - x0, y1 - y0] * 2) + np.array([x0, y0] * 2)

    def from_film(self, boxes: np.ndarray) -> np.ndarray:
        x0, y0, x1, y1 = self.region
        return (boxes - np.array([x0, y0] * 2)) / np.array([x1 - x0, y1 - y0] * 2)


def to_grid(film: Film, size: int) -> Grid:
    """Stretch the film, less its flat borders, to `size` x `size`."""
    x0, y0, x1, y1 = _content(film.pixels)
    if film.reduction:
        if (y1 - y0, x1 - x0) != film.pixels.shape:  # a border's edge must be found to the pixel
            return to_grid(film.whole(), size)
        y1, x1 = film.reduction.shape
    if max(x1 - x0, y1 - y0) < MIN_SIDE:
        raise Refusal("too_small", f"The picture is only {x1 - x0} x {y1 - y0} pixels, and {MIN_SIDE} are needed")
    down, across = max(1, (y1 - y0) // size), max(1, (x1 - x0) // size)
    x1, y1 = x1 - (x1 - x0) % across, y1 - (y1 - y0) % down
    if film.reduction:
        rows = _restored_means(film.pixels, film.reduction.step, down, y1)
        means = _restored_means(np.ascontiguousarray(rows.T), film.reduction.step, across, x1).T
    else:
        means = _block_means(film.pixels[y0:y1, x0:x1], down, across)
    return Grid(resized(film.tone(means), size), (x0, y0, x1, y1))


def resized(image: np.ndarray, size: int) -> np.ndarray:
    """Square, and from 0 to 1."""
    return to_unit_range(np.asarray(Image.fromarray(image).resize((size, size), Image.Resampling.BILINEAR)))


def to_unit_range(image: np.ndarray) -> np.ndarray:
    low, high = image.min(), image.max()
    return (image - low) / (high - low or np.float32(1))


def _content(pixels: np.ndarray) -> tuple[int, int, int, int]:
    """The box left when flat rows and columns are peeled off the edges. A blank image stays whole."""
    x0, y0, (y1, x1) = 0, 0, pixels.shape
    tolerance = FLAT_SHARE * _contrast(pixels)
    for _ in range(NESTED_BORDERS):
        top, bottom = _varied_rows(pixels[y0:y1, x0:x1], tolerance)
        y0, y1 = y0 + top, y0 + bottom
        left, right = _varied_rows(pixels[y0:y1, x0:x1].T, tolerance)
        untouched = right - left == x1 - x0
        x0, x1 = x0 + left, x0 + right
        if untouched:
            break
    return x0, y0, x1, y1


def _contrast(pixels: np.ndarray) -> float:
    """The spread of the middle of the picture, which no border or burnt-in label reaches."""
    rows, columns = (np.arange(16, 48, 2) * side // 64 for side in pixels.shape)
    values = np.sort(pixels[rows[:, None], columns], axis=None)
    return float(values[230]) - float(values[25])


def _varied_rows(pixels: np.ndarray, tolerance: float) -> tuple[int, int]:
    top = _flat_rows(pixels, tolerance)
    return (0, top) if top == len(pixels) else (top, len(pixels) - _flat_rows(pixels[::-1], tolerance))


def _flat_rows(pixels: np.ndarray, tolerance: float) -> int:
    """How many rows from the first are flat. Most films have none, so the first is looked at alone."""
    start, count = 0, 1
    while len(rows := pixels[start : start + count]):
        varied = rows.max(axis=1).astype(float) - rows.min(axis=1) > tolerance
        if varied.any():
            return start + int(varied.argmax())
        start, count = start + count, 128
    return len(pixels)


def _block_means(pixels: np.ndarray, down: int, across: int) -> np.ndarray:
    """In bands that stay in the cache."""
    width = pixels.shape[1]
    means, band = np.empty((len(pixels) // down, width // across), np.float32), BAND_VALUES // width + 1
    for top in range(0, len(means), band):
        # Rows first: adding whole rows is the only pass over every pixel, and it vectorises.
        rows = _row_sums(pixels[top * down : (top + band) * down].reshape(-1, down, width))
        # Not a matrix product: the threads of NumPy's BLAS would go on spinning on the cores that the network needs.
        sums = rows[:, ::across].copy()
        for column in range(1, across):
            sums += rows[:, column::across]
        np.divide(sums, np.float32(down * across), means[top : top + band])
    return means


def _row_sums(blocks: np.ndarray) -> np.ndarray:
    """Words add up three times as fast as floats, so as many rows as cannot overflow one are added as words first."""
    in_words = blocks.dtype.kind == "u" and blocks.itemsize <= 2
    group = (2**16 - 1) // max(1, int(blocks.max())) if in_words else 1
    if group == 1:
        return blocks.sum(1, np.float32)
    sums = blocks[:, :group].sum(1, np.uint16).astype(np.float32)
    for start in range(group, blocks.shape[1], group):
        sums += blocks[:, start : start + group].sum(1, np.uint16)
    return sums


def _restored_means(reduced: np.ndarray, step: int, block: int, end: int) -> np.ndarray:
    """The mean of each `block` rows of the whole film, whose missing rows lie evenly between the `reduced` ones."""
    sums = np.zeros((end // block, reduced.shape[1]), np.float32)
    for row in range(block):
        before, past = np.divmod(np.arange(row, end, block), step)
        share = (past / step).astype(np.float32)[:, None]
        sums += reduced[before] * (1 - share) + reduced.take(before + 1, 0, mode="clip") * share
    return sums / block
