"""Grey values that cannot be used as they come: a window that loses the lungs, noise, and raw values."""

from dataclasses import replace

import numpy as np

from lungsdk.imaging.borders import MIDDLE, sample_lines
from lungsdk.imaging.film import Acquisition, Film, Luts

FLAT_SLOPE = 0.05  # of the steepest, below which a curve shows no detail
HEADROOM = 0.5  # of the middle's range, on each side of it


def middle_values(pixels: np.ndarray) -> np.ndarray:
    """16 x 16 values from the middle half of a picture, sorted."""
    rows, columns = (sample_lines(count)[MIDDLE] for count in pixels.shape)
    return np.sort(pixels[np.ix_(rows, columns)], axis=None).astype(np.float32)


def lost_share(apply_luts: Luts, values: np.ndarray) -> float:
    """The share of float32 stored `values` that fall where the LUTs are flat, so that detail among them is lost."""
    step = np.ptp(values) / 50
    below, above = apply_luts(np.stack([values - step, values + step]))
    slopes = np.abs(above - below)
    return float(np.mean(slopes <= FLAT_SLOPE * slopes.max()))


def developed(film: Film, acquisition: Acquisition) -> Film:
    """Raw values as a film shows them. Any other film is left as it is."""
    return Film(acquisition.develop(film.whole().pixels), source=film.source) if acquisition.develop else film


def with_own_window(film: Film, acquisition: Acquisition) -> Film:
    """A developed film under a wide window that is taken from its pixels, which keeps burnt-in text off the scale."""
    apply_luts = film.apply_luts if acquisition.develop else acquisition.unwindowed or film.apply_luts
    values = middle_values(film.pixels)
    low, high = values[2], values[-3]
    room = HEADROOM * (high - low)
    return replace(film, apply_luts=lambda stored: apply_luts(stored.clip(low - room, high + room)))


def grain(image: np.ndarray) -> float:
    """The mean diagonal detail in the middle half of a square image. Anatomy has little at the scale of one pixel."""
    eighth = len(image) // 8
    middle = image[2 * eighth : 6 * eighth, 2 * eighth : 6 * eighth]
    across = middle[:, ::2] - middle[:, 1::2]
    return float(np.abs(across[::2] - across[1::2]).mean())


def attenuation(intensities: np.ndarray) -> np.ndarray:
    """From values in proportion to the X-rays that reached the detector, ones that rise with the body's thickness."""
    floor = max(float(middle_values(intensities)[-1]), 1e-20) / 2000
    return -np.log(np.maximum(intensities, np.float32(floor), dtype=np.float32))
