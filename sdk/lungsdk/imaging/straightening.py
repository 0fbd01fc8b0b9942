"""A film cut out of a picture, square on and upright."""

import numpy as np
from PIL import Image

from lungsdk.imaging.borders import Region
from lungsdk.imaging.film import Film, resized
from lungsdk.imaging.perspective import homography, sides
from lungsdk.imaging.shrinking import block_means


def straightened(film: Film, region: Region, corners: np.ndarray, is_negative: bool, size: int) -> np.ndarray:
    """What lies within `corners`, as a square of `size` from 0 to 1. What lies outside the `region` is black."""
    start, end = np.floor(corners.min(0)).clip(region[:2]), np.ceil(corners.max(0)).clip(max=region[2:])
    x0, y0, x1, y1 = np.append(start, end).astype(int).tolist()
    # The warp only interpolates, so it must not skip pixels: it starts from means, and ends at twice the size.
    block = int(np.clip(sides(corners).min() // (1.5 * size), 1, min(x1 - x0, y1 - y0)))
    whole_blocks = (x0, y0, x1 - (x1 - x0) % block, y1 - (y1 - y0) % block)
    shown = film.apply_luts(block_means(film.pixels, whole_blocks, block, block))
    shown = shown.max() - shown if is_negative else shown - shown.min()
    side = 2 * size
    terms = (homography((corners - start) / block) / [side, side, 1]).ravel()[:8].tolist()
    warped = Image.fromarray(shown).transform(
        (side, side), Image.Transform.PERSPECTIVE, terms, Image.Resampling.BILINEAR
    )
    return resized(np.asarray(warped), size)
