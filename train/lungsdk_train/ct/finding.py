"""What the finder learns from: every place in a window at once, so each one shows it hundreds of vessels and walls."""

import cv2
import numpy as np
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from lungsdk.datasets.cubes import Cube
from lungsdk.imaging.window import SIDE
from lungsdk_train.ct.network import CELL
from lungsdk_train.ct.outlining import with_mask
from lungsdk_train.ct.settings import SETTINGS, to_level
from lungsdk_train.ct.views import OFFSETS, favouring_large, random_pose, random_zoom, sample, vary_scan

WITH_NODULE, WITHOUT, FROM_SLICES = 15, 6, 3  # in a batch
ERASABLE_MM = 9
BACKGROUND_WEIGHT = 0.06  # for each cell
SHIFT = 10  # voxels; with the nodule anywhere, its place in the window is no clue


class Scenes:
    """Draws batches of (window, mask of nodules, mask of what was erased).

    A cube always holds a nodule, and ends 16 mm from it. A real vessel has neither a nodule nor a cube's face beside
    it, so both clues are spoiled: some nodules are erased, and the others are given faces at any distance.
    """

    def __init__(self, cubes: list[Cube], slices: list[np.ndarray]) -> None:
        self.cubes = favouring_large(cubes, 3)
        self.erased = [erase_nodule(cube) for cube in cubes if cube.diameter_mm < ERASABLE_MM] or [
            erase_nodule(cubes[0])
        ]
        self.slices = slices

    def __call__(self, rng: np.random.Generator) -> list[np.ndarray]:
        scenes = np.zeros((WITH_NODULE + WITHOUT + FROM_SLICES * bool(self.slices), 3, SIDE, SIDE, SIDE), np.float32)
        for scene in scenes[:WITH_NODULE]:
            scene[:2] = self._with_nodule(rng)
        for scene in scenes[WITH_NODULE:][:WITHOUT]:
            zoom = rng.uniform(1.2, 2.2) if rng.random() < 0.2 else 1.0  # small vessels stand in for large ones
            scene[::2] = sample(self.erased[rng.integers(len(self.erased))], _places(rng, zoom, SHIFT // 2))
        for scene in scenes[WITH_NODULE + WITHOUT :]:
            scene[0] = on_slice(self.slices, rng)
        return [np.stack([vary_scan(window, rng) for window in scenes[:, 0]])[:, None], scenes[:, 1:2], scenes[:, 2:]]

    def _with_nodule(self, rng: np.random.Generator) -> np.ndarray:
        cube = self.cubes[rng.integers(len(self.cubes))]
        places = _places(rng, random_zoom(rng, cube.diameter_mm, SETTINGS.outline.widest_voxels), SHIFT)
        below, above = rng.integers(min(int(cube.diameter_mm) // 2 + 3, 16), 22, (2, 3)).clip(max=16).astype(np.float32)
        mirrored = above - np.abs(np.abs(places + below) - below - above)
        return sample(with_mask(cube, cube.mask), mirrored)


def on_slice(slices: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """A slice drawn out along a bending line. It gives the heart, great vessels and deep wall, which cubes lack."""
    levels = slices[rng.integers(len(slices))]
    spacing = rng.choice(SETTINGS.spacings_mm, p=[0.45, 0.25, 0.2, 0.1])
    candidates = rng.normal(0.5, 0.17, (4, 2)).clip(0.02, 0.98) * levels.shape
    brightness = levels[tuple(candidates.astype(int).T)]
    centre = candidates[0 if rng.random() < 0.4 else np.argmax(brightness + rng.normal(0, 0.1, 4))]
    tilt = cv2.Rodrigues(rng.normal(0, 0.45, 3))[0].astype(np.float32)
    depth, *across = np.moveaxis(OFFSETS @ (random_pose(rng) @ tilt).T * np.float32(spacing), -1, 0)
    swell = 1 + np.float32(rng.normal(0, 0.008)) * depth
    bends = rng.normal(0, 0.015, 2) / spacing
    y, x = (
        (axis * swell + float(bend) * depth**2 + float(at)).reshape(SIDE, -1)
        for axis, bend, at in zip(across, bends, centre, strict=True)
    )
    window = cv2.remap(levels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).reshape((SIDE,) * 3)
    return window + rng.uniform(0.01, 0.08) * (rng.random(window.shape, np.float32) - 0.5)


def finding_loss(logits: Tensor, masks: Tensor, erased: Tensor, progress: float) -> Tensor:
    """Each nodule counts once. Cells at the window's edge see too little to count, and erased ones are not real."""
    filled = functional.avg_pool3d(masks, CELL)
    clear = (functional.avg_pool3d(masks, CELL + 4, CELL, 2) < 1e-4) & (functional.avg_pool3d(erased, CELL) < 0.1)
    weights = filled**2 / ((filled**2).sum((2, 3, 4), keepdim=True) + 1e-6)
    losses = weights * functional.softplus(-logits) + BACKGROUND_WEIGHT * clear * functional.softplus(logits)
    return losses[..., 1:-1, 1:-1, 1:-1].sum() / len(logits)


def _places(rng: np.random.Generator, zoom: float, shift: int) -> np.ndarray:
    return (OFFSETS + rng.integers(-shift, shift + 1, 3).astype(np.float32)) @ random_pose(rng, zoom).T


def erase_nodule(cube: Cube) -> np.ndarray:
    """The cube with its nodule darkened to the lung around it, and where that was done."""
    levels, distance = to_level(cube.hu), ndimage.distance_transform_edt(~cube.mask)
    around = levels[(distance > 2) & (distance < 5)]
    lung = np.random.default_rng(cube.index).choice(around[around <= np.median(around)], levels.shape)
    cover = (1.5 - distance / 2).clip(0, 1)
    return np.stack([levels - cover * (levels - lung).clip(0), cube.mask], dtype=np.float32)
