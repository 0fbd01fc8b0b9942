"""Shadows of real CT nodules, cast onto films that have none."""

import cv2
import numpy as np

from lungsdk.core.errors import DataError
from lungsdk.datasets.cubes import Cube
from lungsdk_train.cxr.augment import log_uniform

MIN_SOURCE_MM = 7


class Shadows:
    """Each nodule projected along three axes: millimetres of soft tissue per pixel, smallest nodule first."""

    def __init__(self, cubes: list[Cube]) -> None:
        shadows = []
        for hu, mask in ((cube.hu, cube.mask) for cube in cubes):
            if mask.sum() != mask[1:-1, 1:-1, 1:-1].sum():
                continue  # cut off by its cube, so one edge would be straight
            tissue = np.clip((hu + 850) / 880, 0, 1.3) * _with_rim(mask)
            for axis in range(3):
                diameter = 2 * np.sqrt(mask.any(axis).sum() / np.pi)
                if diameter >= MIN_SOURCE_MM and tissue.sum(axis).max() > 0.35 * diameter:
                    shadows.append((diameter, tissue.sum(axis).astype(np.float32)))
        if not shadows:
            raise DataError(f"The cubes hold no whole, solid `train` nodule of {MIN_SOURCE_MM} mm or more.")
        shadows.sort(key=lambda shadow: shadow[0])
        self.diameters = np.array([diameter for diameter, _ in shadows])
        self.thicknesses = [thickness for _, thickness in shadows]

    def cast(
        self,
        film: np.ndarray,
        centre: np.ndarray,
        diameter: float,
        attenuations: tuple[float, float],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Add a nodule at `centre` (x, y) to `film` in place, taking a pixel as 1 mm. Returns its box."""
        thickness = self._draw(diameter, rng)
        half = len(thickness) // 2
        x, y = np.rint(centre).astype(int)
        top, left = max(0, y - half), max(0, x - half)
        patch = film[top : y + half, left : x + half]
        seen = thickness[top - y + half :, left - x + half :][: patch.shape[0], : patch.shape[1]]
        # Small nodules that show on a film at all are the dense ones, and tone curves flatten large ones.
        attenuation = log_uniform(rng, *attenuations) * (15 / diameter) ** 0.35
        # Scatter and the tone curve leave less contrast where the film is already bright.
        patch += (1.08 - patch) * (1 - np.exp(-attenuation * seen))
        width, height = cv2.boundingRect((thickness > 0.15 * thickness.max()).astype(np.uint8))[2:]
        return np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2])

    def _draw(self, diameter: float, rng: np.random.Generator) -> np.ndarray:
        smallest, largest = np.searchsorted(self.diameters, [min(diameter / 2, 16), diameter * 1.6])
        index = min(int(rng.integers(smallest, largest + 1)), len(self.diameters) - 1)
        source, scale = self.thicknesses[index], diameter / self.diameters[index]
        side = 2 * int(diameter + 4)
        moments = cv2.moments(source)
        middle = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        warp = cv2.getRotationMatrix2D(tuple(middle), rng.uniform(0, 360), scale)
        warp[:, 2] += (side - 1) / 2 - middle
        thickness = cv2.warpAffine(source, warp, (side, side))
        # A rounded core is flatter than a sphere's, which gives the sharp rim that many real nodules have.
        thickness = (thickness / thickness.max()) ** rng.uniform(0.6, 1.1) * thickness.max() * scale
        return cv2.GaussianBlur(thickness.astype(np.float32), (0, 0), rng.uniform(0.4, 1.2))


def _with_rim(mask: np.ndarray) -> np.ndarray:
    """The mask, with half weight on the voxels next to it, where spicules and partial volume lie."""
    rim = np.any([np.roll(mask, step, axis) for axis in range(3) for step in (-1, 1)], axis=0)
    return np.maximum(mask, 0.5 * rim)
