"""The ways in which one hospital's films differ from another's."""

import cv2
import numpy as np

from lungsdk.imaging.film import to_unit_range

BEND = 0.014  # of the side


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_framing(rng: np.random.Generator, lungs: np.ndarray, size: int, max_degrees: float = 8) -> np.ndarray:
    """An affine map (2, 3) that mirrors, tilts and reframes a film, and keeps the `lungs` box in view."""
    extent = lungs[2:] - lungs[:2]
    scale = log_uniform(rng, 0.75, 1.3) * np.exp(rng.uniform(-0.1, 0.1, 2))
    scale = np.minimum(scale, 0.97 / extent)
    angle = np.radians(rng.triangular(-max_degrees, 0, max_degrees))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn * scale * [rng.choice([-1, 1]), 1]
    slack = (1 - extent * scale) / 2
    middle = 0.5 + slack * rng.triangular(-1, [0, -0.4], 1)
    return np.column_stack([linear, (middle - linear @ (lungs[:2] + lungs[2:]) / 2) * size])


def reframe(film: np.ndarray, warp: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Warp a film, filling what lay outside it with black, white, grey or its own edge."""
    mode = cv2.BORDER_REPLICATE if rng.random() < 0.4 else cv2.BORDER_CONSTANT
    fill = float(rng.choice([0, 0, 1, rng.random()]))
    return cv2.warpAffine(film, warp, film.shape, flags=cv2.INTER_CUBIC, borderMode=mode, borderValue=(fill,))


def bend(film: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Another build of chest: the film smoothly distorted, and how far each of `points` (n, 2) has moved."""
    pull = cv2.resize(
        rng.normal(0, BEND * len(film), (5, 5, 2)).astype(np.float32), film.shape, None, 0, 0, cv2.INTER_CUBIC
    )
    moves = np.zeros_like(points)
    for _ in range(3):
        x, y = (points + moves).astype(int).clip(0, len(film) - 1).T
        moves = -pull[y, x]
    return cv2.remap(film, pull, None, cv2.INTER_CUBIC | cv2.WARP_RELATIVE_MAP, None, cv2.BORDER_REPLICATE), moves


def overlay(
    film: np.ndarray, lungs: np.ndarray, other: np.ndarray, other_lungs: np.ndarray, share: float
) -> np.ndarray:
    """Two chests seen through each other, lungs on lungs. Their ribs and vessels cross as in no film of the data."""
    scale = (lungs[2:] - lungs[:2]) / (other_lungs[2:] - other_lungs[:2])
    warp = np.column_stack([np.diag(scale), (lungs[:2] - other_lungs[:2] * scale) * len(film)])
    fitted = cv2.warpAffine(other, warp, film.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return cv2.addWeighted(film, 1 - share, fitted, share, 0)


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


def degrade(film: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The changes of `vary_look`, nearer their limits."""
    film = _retoned(film, rng, 1.9)
    if (chance := rng.random()) < 0.25:
        film = _sharpened(film, rng, 0.4, 1.7)
    elif chance < 0.6:
        film = cv2.GaussianBlur(film, (0, 0), rng.triangular(0.5, 1.6, 1.6))
    if rng.random() < 0.45:
        film = film + rng.uniform(0.01, 0.115) * (rng.random(film.shape, np.float32) - 0.5)
    return film


def _retoned(film: np.ndarray, rng: np.random.Generator, max_gamma: float) -> np.ndarray:
    slopes = np.exp(np.interp(np.linspace(0, 4, 1024), range(5), rng.normal(0, 0.3, 5)))
    curve = to_unit_range(np.cumsum(slopes)) ** log_uniform(rng, 1 / max_gamma, max_gamma)
    return curve.astype(np.float32).take((film * 1023 + 0.5).astype(np.intp), mode="clip")


def _sharpened(film: np.ndarray, rng: np.random.Generator, least: float, most: float) -> np.ndarray:
    width = 2 * int(log_uniform(rng, 1, 16)) + 1
    return film + rng.uniform(least, most) * (film - cv2.blur(cv2.blur(film, (width, width)), (width, width)))
