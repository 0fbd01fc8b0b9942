"""Removing the stripes that appear when a screen is photographed. They drown the fine detail that shows a nodule."""

from functools import cache

import numpy as np

from lungsdk.imaging.film import to_unit_range

SMOOTHING = 7  # coefficients a side
MOST_PROMINENCE = 6
LOWEST_FREQUENCY = 24  # half cycles across the film. Below it lie the ribs


def without_moire(image: np.ndarray) -> np.ndarray:
    """A square float32 image, with the narrow peaks of its cosine spectrum cut down.

    An edge spreads its power along a whole ray of the spectrum, and stripes gather theirs at one point of it. So each
    coefficient is compared with those at two thirds and at one and a half times its frequency, in its own direction.
    """
    cosines, smoothing, is_low = _matrices(len(image))
    spectrum = cosines @ image @ cosines.T
    power = smoothing @ np.square(spectrum) @ smoothing.T + np.float32(1e-12)
    frequencies = np.arange(len(image))
    lower, higher = frequencies * 2 // 3, np.minimum(frequencies * 3 // 2, len(image) - 1)
    expected = np.sqrt(power[np.ix_(lower, lower)] * power[np.ix_(higher, higher)])
    gain = np.where(is_low, 1, np.minimum(1, MOST_PROMINENCE * expected / power))
    return to_unit_range(cosines.T @ (spectrum * gain) @ cosines)


@cache
def _matrices(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The orthonormal DCT-II, a running mean, and which coefficients are left alone."""
    steps = np.arange(side)
    cosines = np.cos(np.pi / side * steps[:, None] * (steps + 0.5)) * np.sqrt(2 / side)
    cosines[0] /= np.sqrt(2)
    is_near = np.abs(steps - steps[:, None]) <= SMOOTHING // 2
    smoothing = is_near / is_near.sum(1, keepdims=True)
    return cosines.astype(np.float32), smoothing.astype(np.float32), np.hypot(steps, steps[:, None]) < LOWEST_FREQUENCY
