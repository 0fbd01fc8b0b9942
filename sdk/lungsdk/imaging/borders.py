"""Finding the flat rows and columns around a film."""

import numpy as np

NESTED_BORDERS = 3
FLAT_SHARE = 0.04  # of the contrast between lung and spine: a detector's noise, or the ripple of JPEG
MIDDLE = slice(8, 24)  # of `sample_lines`: the part of the picture that no border or burnt-in label reaches
type Region = tuple[int, int, int, int]  # x0, y0, x1, y1


def content(pixels: np.ndarray) -> Region:
    """The box left when flat rows and columns are peeled off the edges. A blank image stays whole."""
    x0, y0, (y1, x1) = 0, 0, pixels.shape
    sample = pixels[sample_lines(y1)]
    if not may_have_border(sample):
        return x0, y0, x1, y1
    tolerance = _tolerance(sample)
    for _ in range(NESTED_BORDERS):
        top, bottom = _varied_rows(pixels[y0:y1, x0:x1], tolerance)
        y0, y1 = y0 + top, y0 + bottom
        left, right = _varied_rows(pixels[y0:y1, x0:x1].T, tolerance)
        untouched = right - left == x1 - x0
        x0, x1 = x0 + left, x0 + right
        if untouched:
            break
    return x0, y0, x1, y1


def sample_lines(count: int) -> list[int]:
    """33 of `count` rows or columns, evenly from the first to the last."""
    return [step * count // 32 for step in range(32)] + [count - 1]


def may_have_border(sample: np.ndarray) -> bool:
    """From a film's rows at `sample_lines`. If not, its `content` is all of it."""
    tolerance = _tolerance(sample)
    return not all(_varies(edges, tolerance).all() for edges in (sample[[0, -1]], sample.T[[0, -1]]))


def _tolerance(sample: np.ndarray) -> float:
    values = np.sort(sample[MIDDLE, sample_lines(sample.shape[1])[MIDDLE]], axis=None)
    lung, spine = (float(values[int(share * len(values))]) for share in (0.1, 0.9))
    return FLAT_SHARE * (spine - lung)


def _varies(rows: np.ndarray, tolerance: float) -> np.ndarray:
    return rows.max(axis=1).astype(float) - rows.min(axis=1) > tolerance


def _varied_rows(pixels: np.ndarray, tolerance: float) -> tuple[int, int]:
    top = _flat_rows(pixels, tolerance)
    return (0, top) if top == len(pixels) else (top, len(pixels) - _flat_rows(pixels[::-1], tolerance))


def _flat_rows(pixels: np.ndarray, tolerance: float) -> int:
    """How many rows from the first are flat. Most edges have none, so the first is looked at alone."""
    start, count = 0, 1
    while len(rows := pixels[start : start + count]):
        if (varied := _varies(rows, tolerance)).any():
            return start + int(varied.argmax())
        start, count = start + count, 128
    return len(pixels)
