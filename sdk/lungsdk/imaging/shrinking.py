"""A film's block means: from its pixels, from its file a band at a time, or from a partly decoded frame."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lungsdk.core.errors import Refusal
from lungsdk.imaging.borders import Region, content, may_have_border, sample_lines

MIN_SIDE = 192  # about 2 mm a pixel, at which a small nodule is four pixels wide
BAND_VALUES = 100_000
type ReadRows = Callable[[Sequence[int], int], np.ndarray]  # so many rows from each of several starts


class Shrunk(NamedTuple):
    """Float32 `means` of whole blocks of stored values, and the `region` of the film that they cover."""

    means: np.ndarray
    region: Region


def shrink(pixels: np.ndarray, size: int) -> Shrunk:
    """Less its flat borders, and to no less than `size` a side."""
    region, down, across = _blocks(content(pixels), size)
    return Shrunk(block_means(pixels, region, down, across), region)


def block_means(pixels: np.ndarray, region: Region, down: int, across: int) -> np.ndarray:
    """Float32, of a `region` that holds whole blocks."""
    return _block_means(lambda top, count: pixels[top : top + count], region, down, across)


def shrink_stored(read: ReadRows, shape: tuple[int, int], size: int) -> Shrunk | None:
    """What `shrink` gives, without holding all of a large film. None if it may have a border."""
    if may_have_border(read(sample_lines(shape[0]), 1)):
        return None
    region, down, across = _blocks((0, 0, *shape[::-1]), size)
    return Shrunk(_block_means(lambda top, count: read([top], count), region, down, across), region)


def shrink_reduced(reduced: np.ndarray, step: int, shape: tuple[int, int], size: int) -> Shrunk | None:
    """Nearly what `shrink` gives, from every `step`-th pixel of the smoothed film. None if it has a border."""
    if content(reduced) != (0, 0, *reduced.shape[::-1]):  # a border's edge must be found to the pixel
        return None
    region, down, across = _blocks((0, 0, *shape[::-1]), size)
    rows = _restored_means(reduced, step, down, region[3])
    return Shrunk(_restored_means(np.ascontiguousarray(rows.T), step, across, region[2]).T, region)


def _blocks(region: Region, size: int) -> tuple[Region, int, int]:
    """`region` cut to whole blocks, and a block's height and width."""
    x0, y0, x1, y1 = region
    if max(x1 - x0, y1 - y0) < MIN_SIDE:
        raise Refusal("too_small", f"The picture is only {x1 - x0} x {y1 - y0} pixels, and {MIN_SIDE} are needed")
    down, across = max(1, (y1 - y0) // size), max(1, (x1 - x0) // size)
    return (x0, y0, x1 - (x1 - x0) % across, y1 - (y1 - y0) % down), down, across


def _block_means(rows_at: Callable[[int, int], np.ndarray], region: Region, down: int, across: int) -> np.ndarray:
    """In bands that stay in the cache."""
    x0, y0, x1, y1 = region
    if down == across == 1:
        return rows_at(y0, y1 - y0)[:, x0:x1].astype(np.float32, order="C")
    means, height = np.empty(((y1 - y0) // down, (x1 - x0) // across), np.float32), BAND_VALUES // (x1 - x0) + 1
    for top in range(0, len(means), height):
        band = means[top : top + height]
        # Rows first: adding whole rows is the only pass over every pixel, and it vectorises.
        rows = _row_sums(rows_at(y0 + top * down, len(band) * down)[:, x0:x1].reshape(len(band), down, -1))
        # One small product a row. A large one would leave BLAS's threads spinning on the cores that the network needs.
        band[:] = rows.reshape(*band.shape, across) @ np.ones(across, np.float32)
    means /= np.float32(down * across)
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
