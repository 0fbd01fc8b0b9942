"""What the segmenter learns from."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from lungsdk.datasets.cubes import Cube
from lungsdk_train.ct.network import MARGIN
from lungsdk_train.ct.settings import to_level
from lungsdk_train.ct.views import LARGE_MM, OFFSETS, favouring_large, random_pose, random_zoom, sample, vary_scan

BATCH = 12
LARGEST_MASS = 42  # voxels: the segmenter must also show when a mass overflows its window


def with_mask(cube: Cube, mask: np.ndarray) -> np.ndarray:
    return np.stack([to_level(cube.hu), mask], dtype=np.float32)


class Outlines:
    """Draws batches of (window, mask)."""

    def __init__(self, cubes: list[Cube]) -> None:
        self.cubes = favouring_large(cubes, 2)

    def __call__(self, rng: np.random.Generator) -> list[np.ndarray]:
        pairs = np.stack([self._pair(self.cubes[index], rng) for index in rng.integers(len(self.cubes), size=BATCH)])
        return [pairs[:, :1], pairs[:, 1:]]

    def places(self, cube: Cube, rng: np.random.Generator) -> np.ndarray:
        return OFFSETS @ random_pose(rng, random_zoom(rng, cube.diameter_mm, LARGEST_MASS)).T

    def _pair(self, cube: Cube, rng: np.random.Generator) -> np.ndarray:
        # The SDK centres the window on its first outline and looks again, so most windows are nearly centred.
        click = _random_click(rng, cube.diameter_mm) if rng.random() < 0.35 else np.rint(rng.normal(0, 0.45, 3))
        pair = sample(with_mask(cube, cube.mask), self.places(cube, rng) + click.astype(np.float32), "border")
        pair[0] = vary_scan(pair[0], rng)
        return pair


class SmallOutlines(Outlines):
    """Only the middle of each window, and only the nodules that fit in it."""

    def __init__(self, cubes: list[Cube]) -> None:
        super().__init__([cube for cube in cubes if cube.diameter_mm < LARGE_MM] or cubes)

    def places(self, cube: Cube, rng: np.random.Generator) -> np.ndarray:
        return OFFSETS[MARGIN:-MARGIN, MARGIN:-MARGIN, MARGIN:-MARGIN] @ random_pose(rng).T


def outline_loss(logits: Tensor, masks: Tensor, progress: float) -> Tensor:
    """Dice counts a small nodule as much as a large one, and cross-entropy keeps the edges' probabilities honest."""
    axes = (1, 2, 3, 4)
    found, wanted = logits.sigmoid(), masks.sum(axes)
    dice = (2 * (found * masks).sum(axes) + 1) / ((found * found).sum(axes) + (masks * masks).sum(axes) + 1)
    entropy = functional.binary_cross_entropy_with_logits(logits, masks, reduction="none").sum(axes) / (wanted + 200)
    return (1 - dice + 0.1 * entropy).mean()


def small_outline_loss(logits: Tensor, masks: Tensor, progress: float) -> Tensor:
    """Adds the plain Dice and the error in volume, which make for a sharper edge."""
    found = logits.sigmoid()
    shared, measured, wanted = (each.flatten(1).sum(1) + 0.5 for each in (found * masks, found, masks))
    plain = 1 - 2 * shared / (measured + wanted) + 0.2 * (measured / wanted).log().abs()
    return (outline_loss(logits, masks, progress) + plain.mean()) / 2


def _random_click(rng: np.random.Generator, diameter: float) -> np.ndarray:
    """Whole voxels from the nodule's centre: a few at most, or more within a large nodule."""
    direction = rng.normal(size=3)
    return np.rint(direction / np.linalg.norm(direction) * rng.uniform(0, max(4.5, 0.35 * diameter)))
