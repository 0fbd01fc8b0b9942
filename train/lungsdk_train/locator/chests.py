"""The films that scenes are made of, and the ways in which another hospital's differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from lungsdk.core.errors import DataError, Refusal
from lungsdk.imaging.film import to_grid, to_unit_range
from lungsdk.readers.film import read_film
from lungsdk_train.cxr.augment import log_uniform
from lungsdk_train.cxr.impostors import smooth_noise
from lungsdk_train.cxr.lungs import lung_box, lung_field

SIDE = 320


@dataclass(frozen=True)
class Chest:
    """A uint8 `image`, its rough lung `field`, the `lungs` box in shares of it, and an `age` that may be NaN."""

    image: np.ndarray
    field: np.ndarray
    lungs: np.ndarray
    age: float

    @classmethod
    def of(cls, image: np.ndarray, age: float = math.nan) -> "Chest":
        field = lung_field(image)
        return cls(to_bytes(image), field, lung_box(field), age)

    def lung_levels(self, quantiles: list[float]) -> np.ndarray:
        """From 0 to 1. Of all the image, if it has no lungs."""
        small = cv2.resize(self.image, self.field.shape)
        return np.quantile(small[self.field > 0] if self.field.any() else small, quantiles) / 255


def read_chests(paths: Sequence[Path], ages: Sequence[float]) -> list[Chest]:
    chests = []
    for path, age in zip(tqdm(paths, "reading films", mininterval=5), ages, strict=True):
        try:
            chests.append(Chest.of(to_grid(read_film(path), SIDE).image, age))
        except Refusal as refusal:
            raise DataError(f"{path}: {refusal}") from refusal
    return chests


def to_bytes(image: np.ndarray) -> np.ndarray:
    return np.rint(to_unit_range(image) * 255).astype(np.uint8)


def retoned(chest: Chest, rng: np.random.Generator, loses_lungs: bool = False) -> np.ndarray:
    """Its image as float32 from 0 to 1, under another tone curve, window and edge enhancement."""
    levels = np.linspace(0, 1, 256)
    if loses_lungs:
        levels = _windowed(levels, *_harmful_window(chest, rng))
    elif rng.random() < 0.25:
        darkest, brightest = chest.lung_levels([0.02, 0.99])
        levels = _windowed(levels, rng.uniform(0, darkest), rng.uniform(max(0.7, brightest), 1))
    knots = to_unit_range(np.cumsum(np.exp(rng.normal(0, 0.3, 6))))
    curve = np.interp(levels, np.linspace(0, 1, 6), knots) ** np.exp(rng.triangular(-1, 0, 1.1))
    film = cv2.LUT(chest.image, curve.astype(np.float32))
    if rng.random() < 0.3:
        width, amount = 2 * int(log_uniform(rng, 1, 24)) + 1, rng.uniform(0.2, 1.5)
        film = cv2.addWeighted(film, 1 + amount, cv2.blur(film, (width, width)), -amount, 0).clip(0, 1)
    return film


def _harmful_window(chest: Chest, rng: np.random.Generator) -> tuple[float, float]:
    """One that turns at least 40% of the lungs black, or white."""
    lost = rng.uniform(0.4, 0.95)
    low, high = chest.lung_levels([lost, 1 - lost])
    width = rng.uniform(0.1, 0.9)
    return (low, low + width) if rng.random() < 0.5 else (high - width, high)


def _windowed(levels: np.ndarray, low: float, high: float) -> np.ndarray:
    return to_unit_range(levels.clip(low, high))


def add_disease(film: np.ndarray, field: np.ndarray, rng: np.random.Generator) -> None:
    """White lungs and round masses, which must be taken neither for a fault of the picture nor for glare."""
    side = len(film)
    if rng.random() < 0.12:
        opacity = (smooth_noise(rng, side, int(rng.choice([3, 4, 8, 12]))) - rng.uniform(0.3, 1.2)).clip(0, 1)
        film += (0.8 - film).clip(0) * opacity * (film > 0.03) * rng.uniform(0.3, 0.75)
    sites = np.argwhere(field) * side // len(field)
    for _ in range(rng.choice([0, 0, 0, 0, 0, 1, 1, 6]) if len(sites) else 0):
        radius = int(log_uniform(rng, 0.012, 0.09) * side)
        y, x = sites[rng.integers(len(sites))].clip(radius, side - radius - 1)
        across = np.linspace(-1, 1, 2 * radius + 1) ** 2
        ball = np.sqrt((1 - across - across[:, None]).clip(0))
        patch = film[y - radius : y + radius + 1, x - radius : x + radius + 1]
        patch += (0.85 - patch).clip(0) * ball * rng.uniform(0.15, min(0.7, 0.35 + 6 * radius / side))


def collimate(film: np.ndarray, lungs: np.ndarray, rng: np.random.Generator) -> None:
    """Hide the film's corners behind a round or slanted shutter that spares the lungs."""
    side = len(film)
    centre, half = (lungs[:2] + lungs[2:]) / 2 * side, (lungs[2:] - lungs[:2]) / 2 * side
    opening = np.zeros(film.shape, np.uint8)
    if rng.random() < 0.5:
        cv2.ellipse(opening, (centre.tolist(), (half * rng.uniform(2.5, 3.3, 2)).tolist(), 0), (1,), -1)
    else:
        blades = cv2.boxPoints((centre.tolist(), (half * rng.uniform(2.3, 3, 2)).tolist(), rng.normal(0, 8)))
        cv2.fillConvexPoly(opening, blades.astype(np.int32), (1,))
    np.copyto(film, np.float32(rng.choice([0, 0, 1, rng.random()])), where=opening == 0)
