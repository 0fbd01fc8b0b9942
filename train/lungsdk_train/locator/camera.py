"""What comes between a film and its picture: labels, glare, uneven light, moire, blur and noise."""

from functools import cache

import cv2
import numpy as np

from lungsdk_train.cxr.augment import log_uniform
from lungsdk_train.cxr.impostors import smooth_noise
from lungsdk_train.locator.lettering import paint, writing

Rng = np.random.Generator


def add_glare(canvas: np.ndarray, covered: np.ndarray, at: np.ndarray, scale: float, white: float, rng: Rng) -> None:
    """A flash or a lamp's reflection centred on `at`, on a film that is `scale` pixels wide."""
    sigmas = log_uniform(rng, 0.008, 0.11) * scale * np.exp(rng.normal(0, rng.choice([0.15, 0.15, 0.6]), 2))
    reach, angle = int(min(3 * sigmas.max(), 140)) + 1, rng.uniform(0, np.pi)
    x = np.arange(-reach, reach + 1, dtype=np.float32)
    cos, sin, y = float(np.cos(angle)), float(np.sin(angle)), x[:, None]
    distances = ((x * cos + y * sin) / float(sigmas[0])) ** 2 + ((y * cos - x * sin) / float(sigmas[1])) ** 2
    profile = np.exp(-((distances / 2) ** float(rng.choice([1, 1, 1, 2, 4]))).clip(max=30))
    opacity = (profile * log_uniform(rng, 0.58, 2.2)).clip(max=1)
    left, top = (at - reach).astype(int).tolist()
    if rng.random() < 0.5:
        paint(canvas, opacity, left, top, white * rng.uniform(0.97, 1.25))
    else:  # light adds up, until the sensor is full
        light = np.zeros_like(canvas)
        paint(light, opacity, left, top, white * rng.uniform(0.8, 1.1))
        np.minimum(canvas + light, np.maximum(canvas, white * rng.uniform(1, 1.15)), out=canvas)
    paint(covered, (opacity > 0.3).astype(np.float32), left, top, 1)


def add_label(canvas: np.ndarray, covered: np.ndarray, at: np.ndarray, scale: float, white: float, rng: Rng) -> None:
    """Writing, a sticker or a blanked-out name centred on `at`."""
    height = max(3, int(log_uniform(rng, 0.016, 0.085) * scale))
    width = int(height * log_uniform(rng, 0.7, min(16, 0.6 * scale / height)))
    lines = [writing(rng, height, width) for _ in range(rng.choice([1, 1, 1, 1, 2, 3, 5]))]
    ink = np.vstack([np.pad(line, rng.integers(height // 2 + 1) if len(lines) == 1 else 1) for line in lines])
    outline = np.ones_like(ink)
    if rng.random() < 0.15:
        angle = float(rng.choice([90, rng.normal(0, 15)]))
        ink, outline = _turned(ink, angle), _turned(outline, angle)
    left, top = (at - np.array(ink.shape[::-1]) / 2).astype(int).tolist()
    shade = white * rng.uniform(0.9, 1.1)
    if (style := rng.random()) < 0.45:
        ground, letters = (shade, rng.uniform(0, 0.3)) if style < 0.3 else (0, shade)
        paint(canvas, outline, left, top, ground)
        paint(canvas, ink * (rng.random() < 0.75), left, top, letters)
    else:
        paint(canvas, ink, left, top, shade * rng.choice([1, 1, 1, 1, 1, 0, rng.uniform(0.6, 1)]))
    paint(covered, outline, left, top, 1)


def photographed(canvas: np.ndarray, rng: Rng) -> np.ndarray:
    side = len(canvas)
    canvas = canvas * (1 + rng.uniform(0, 0.15) * smooth_noise(rng, side, int(rng.integers(2, 5))))
    if rng.random() < 0.5:  # the room's reflection
        canvas += (rng.uniform(0, 0.1) * smooth_noise(rng, side, int(rng.integers(2, 7)))).clip(0)
    if rng.random() < 0.35:
        steps = np.arange(side, dtype=np.float32)
        across, down = (rng.normal(0, 1, 2) * log_uniform(rng, 0.1, 1.5)).tolist()
        phase = across * steps + down * steps[:, None] + rng.uniform(0, 4) * smooth_noise(rng, side, 3)
        canvas *= 1 + rng.uniform(0.01, 0.09) * np.sin(phase)
    return canvas.clip(0, rng.uniform(0.95, 1.3))


def blurred(canvas: np.ndarray, sigma: float, rng: Rng) -> np.ndarray:
    """Out of focus, or shaken along one axis."""
    if sigma > 2 and rng.random() < 0.3:
        return cv2.blur(canvas, (int(5 * sigma), 2)[:: rng.choice([1, -1])])
    return cv2.GaussianBlur(canvas, (0, 0), sigma)


def noisy(canvas: np.ndarray, rng: Rng) -> np.ndarray:
    side = len(canvas)
    x, y = rng.integers(side, size=2)
    return cv2.scaleAdd(_grain(2 * side)[y : y + side, x : x + side], log_uniform(rng, 0.002, 0.035), canvas)


@cache
def _grain(side: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((side, side), np.float32)


def _turned(patch: np.ndarray, degrees: float) -> np.ndarray:
    side = max(patch.shape) + 2
    turn = cv2.getRotationMatrix2D((patch.shape[1] / 2, patch.shape[0] / 2), degrees, 1)
    turn[:, 2] += (side - np.array(patch.shape[::-1])) / 2
    return cv2.warpAffine(patch, turn, (side, side))
