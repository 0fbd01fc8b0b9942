"""What the finder learns from: every place in a window at once, so each one shows it hundreds of vessels and walls."""

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional

from lungsdk.cubes import Cube
from lungsdk.outline import WIDEST_VOXELS
from lungsdk.window import SIDE, SPACINGS
from lungsdk_train.ct.network import CELL
from lungsdk_train.ct.outlining import with_mask
from lungsdk_train.ct.views import OFFSETS, favouring_large, random_pose, random_zoom, sample, vary_scan

FROM_CUBES, FROM_SLICES = 20, 4  # in a batch
SHIFT = 10  # voxels; with the nodule anywhere, its place in the window is no clue


class Scenes:
    """Draws batches of (window, mask)."""

    def __init__(self, cubes: list[Cube], slices: list[np.ndarray]) -> None:
        self.cubes = favouring_large(cubes, 3)
        self.slices = slices

    def __call__(self, rng: np.random.Generator) -> list[np.ndarray]:
        pairs = np.zeros((FROM_CUBES + FROM_SLICES * bool(self.slices), 2, SIDE, SIDE, SIDE), np.float32)
        for pair in pairs[:FROM_CUBES]:
            cube = self.cubes[rng.integers(len(self.cubes))]
            pose = random_pose(rng, random_zoom(rng, cube.diameter_mm, WIDEST_VOXELS))
            shift = rng.integers(-SHIFT, SHIFT + 1, 3).astype(np.float32)
            pair[:] = sample(with_mask(cube, cube.mask), (OFFSETS + shift) @ pose.T)
        for pair in pairs[FROM_CUBES:]:
            pair[0] = self._on_slice(rng)
        return [np.stack([vary_scan(window, rng) for window in pairs[:, 0]])[:, None], pairs[:, 1:]]

    def _on_slice(self, rng: np.random.Generator) -> np.ndarray:
        """A slice drawn out along a bending line. It gives the heart, great vessels and deep wall, which cubes lack."""
        levels = self.slices[rng.integers(len(self.slices))]
        spacing = rng.choice(SPACINGS, p=[0.45, 0.25, 0.2, 0.1])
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


def finding_loss(logits: Tensor, masks: Tensor, progress: float) -> Tensor:
    """Each nodule counts once, and easy background not at all. Cells at the window's edge see too little to count."""
    filled = functional.avg_pool3d(masks, CELL)
    clear = functional.avg_pool3d(masks, CELL + 4, CELL, 2) < 1e-4
    weights = filled**2 / ((filled**2).sum((2, 3, 4), keepdim=True) + 1e-6)
    missed = weights * functional.softplus(-logits)
    false = clear * logits.sigmoid() * functional.softplus(logits)
    return (missed + 0.3 * false)[..., 1:-1, 1:-1, 1:-1].sum() / len(logits)
