"""The ways in which one hospital's films differ from another's, for one picture at a time."""

import cv2
import numpy as np

from lungsdk.imaging.film import to_unit_range


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_framings(rng: np.random.Generator, lungs: np.ndarray, least_scale: float, max_degrees: float) -> np.ndarray:
    """Affine maps (n, 2, 3), in shares, that mirror, tilt and reframe films and keep their `lungs` (n, 4) in view."""
    count, extent, centre = len(lungs), lungs[:, 2:] - lungs[:, :2], (lungs[:, :2] + lungs[:, 2:]) / 2
    scale = np.exp(rng.uniform(np.log(least_scale), np.log(1.3), (count, 1)) + rng.uniform(-0.1, 0.1, (count, 2)))
    scale = np.minimum(scale, 0.97 / extent)
    angle = np.radians(rng.triangular(-max_degrees, 0, max_degrees, count))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]).transpose(2, 0, 1)
    linear = turn * scale[:, None]
    linear[..., 0] *= rng.choice([-1, 1], (count, 1))
    slack = (1 - extent * scale) / 2
    middle = 0.5 + slack * rng.triangular(-1, [0, -0.4], 1, (count, 2))
    return np.concatenate([linear, middle[..., None] - linear @ centre[..., None]], 2)


def reframe(film: np.ndarray, warp: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Warp a film, filling what lay outside it with black, white, grey or its own edge."""
    mode = cv2.BORDER_REPLICATE if rng.random() < 0.4 else cv2.BORDER_CONSTANT
    fill = float(rng.choice([0, 0, 1, rng.random()]))
    return cv2.warpAffine(film, warp, film.shape, flags=cv2.INTER_CUBIC, borderMode=mode, borderValue=(fill,))


def vary_look(film: np.ndarray, rng: np.random.Generator, max_gamma: float = 1.8, wear: float = 1) -> np.ndarray:
    """Another tone curve, edge enhancement, sharpness and noise. `wear` scales the last two."""
    film = _retoned(film, rng, max_gamma)
    if rng.random() < 0.4:
        film = _sharpened(film, rng, 0.2, 1.5)
    if rng.random() < 0.4:
        film = cv2.GaussianBlur(film, (0, 0), wear * rng.uniform(0.5, 1.6))
    if rng.random() < 0.5:
        noise = rng.random(film.shape, np.float32) - 0.5
        film = film + wear * rng.uniform(0.005, 0.1) * cv2.GaussianBlur(noise, (3, 3), rng.uniform(0.3, 0.9))
    return film


def _retoned(film: np.ndarray, rng: np.random.Generator, max_gamma: float) -> np.ndarray:
    slopes = np.exp(np.interp(np.linspace(0, 4, 1024), range(5), rng.normal(0, 0.3, 5)))
    curve = to_unit_range(np.cumsum(slopes)) ** log_uniform(rng, 1 / max_gamma, max_gamma)
    return curve.astype(np.float32).take((film * 1023 + 0.5).astype(np.intp), mode="clip")


def _sharpened(film: np.ndarray, rng: np.random.Generator, least: float, most: float) -> np.ndarray:
    width = 2 * int(log_uniform(rng, 1, 16)) + 1
    return film + rng.uniform(least, most) * (film - cv2.blur(cv2.blur(film, (width, width)), (width, width)))
