"""Random windows from a cube: another click, orientation, size, slice thickness and noise."""

import numpy as np
import torch
from torch.nn import functional

from lungsdk.datasets.cubes import Cube
from lungsdk.imaging.window import MIDDLE, SIDE

OFFSETS = np.moveaxis(np.indices((SIDE,) * 3, np.float32) - MIDDLE, 0, -1)  # (z, y, x, 3), from the middle
LARGE_MM = 14


def favouring_large(cubes: list[Cube], repeats: int) -> list[Cube]:
    """Large nodules are few, matter most, and are what a mass looks like in a coarser window."""
    return [cube for cube in cubes for _ in range(repeats if cube.diameter_mm > LARGE_MM else 1)]


def random_pose(rng: np.random.Generator, zoom: float = 1.0) -> np.ndarray:
    """A (3, 3) map from window to cube. Most of those that do not zoom keep to the lattice, and so stay sharp."""
    exact = zoom == 1 and rng.random() < 0.7
    angle = rng.integers(4) * np.pi / 2 if exact else rng.uniform(0, 2 * np.pi)
    turn = np.array([[1, 0, 0], [0, np.cos(angle), -np.sin(angle)], [0, np.sin(angle), np.cos(angle)]])
    stretch = np.ones(3) if exact else np.exp(rng.uniform(-0.08, 0.08, 3))
    return (turn * rng.choice([-1, 1], 3) * stretch / zoom).astype(np.float32)


def random_zoom(rng: np.random.Generator, diameter: float, largest: float) -> float:
    """Masses are rare in the cubes, so larger nodules are often enlarged to stand in for them."""
    if diameter > 9 and rng.random() < 0.25:
        return float(np.clip(rng.uniform(13, largest) / diameter, 0.75, 2.6))
    return 1.0


def sample(layers: np.ndarray, places: np.ndarray, beyond: str = "reflection") -> np.ndarray:
    """`layers` (c, z, y, x) at `places` (z, y, x, 3), which are z, y, x offsets from the middle."""
    grid = torch.from_numpy((places[..., ::-1] * np.float32(2 / SIDE)).astype(np.float32, copy=False))
    return functional.grid_sample(torch.from_numpy(layers)[None], grid[None], "bilinear", beyond, False)[0].numpy()


def vary_scan(window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another scanner: slice thickness, reconstruction kernel, dose and calibration."""
    if rng.random() < 0.15:
        window = (window + np.roll(window, 1, 0) + np.roll(window, -1, 0)) / 3
    if rng.random() < 0.2:
        neighbours = sum(np.roll(window, step, axis) for step in (1, -1) for axis in (1, 2)) / 4
        window = window + rng.uniform(-0.5, 0.8) * (window - neighbours)
    if rng.random() < 0.3:
        window = window + rng.uniform(0, 0.1) * (rng.random(window.shape, np.float32) - 0.5)
    return np.where(window > 0.995, 1, window + rng.normal(0, 0.01)).clip(0, 1).astype(np.float32)
