"""A drawn chest. It is the bundle's known input, so a bundle holds no patient's picture."""

import cv2
import numpy as np

from lungsdk.imaging.film import to_unit_range
from lungsdk_train.cxr.impostors import smooth_noise


def phantom(side: int, nodules: list[tuple[float, float, float, float]], seed: int = 0) -> np.ndarray:
    """From 0 to 1. Each nodule is (x, y, radius, contrast), with lengths as shares of the side."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:side, :side] / side

    def ball(centre_x: float, centre_y: float, width: float, height: float) -> np.ndarray:
        return np.sqrt((1 - ((x - centre_x) / width) ** 2 - ((y - centre_y) / height) ** 2).clip(0))

    lungs = (ball(0.32, 0.55, 0.16, 0.42) + ball(0.68, 0.55, 0.16, 0.42)) * (y < 0.7 + 2 * (abs(x - 0.5) - 0.16) ** 2)
    lungs *= 1 - ball(0.55, 0.63, 0.15, 0.14) ** 0.3 * 0.8
    ribs = np.sin((y - 2.2 * (abs(x - 0.5) - 0.1) ** 2) * 85).clip(0) * 0.07 + smooth_noise(rng, side, 60) * 0.012
    body = 0.7 * ball(0.5, 0.6, 0.5, 1) + 0.15 * ball(0.5, 0.6, 0.06, 1) + 0.12 * y
    image = body + lungs * (ribs - 0.5)
    for centre_x, centre_y, radius, contrast in nodules:
        image += contrast * ball(centre_x, centre_y, radius, radius)
    return to_unit_range(cv2.GaussianBlur(image.astype(np.float32), (0, 0), side / 400))
