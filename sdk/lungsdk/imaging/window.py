"""The cube of CT that the nodule graph looks at, and where it lies in the patient."""

from dataclasses import dataclass

import numpy as np

SIDE = 32
MIDDLE = (SIDE - 1) / 2


@dataclass(frozen=True)
class Window:
    """Axial and aligned with the patient. Arrays over it are (z, y, x); `corner` is the first voxel's x, y, z."""

    corner: tuple[float, float, float]
    spacing: float

    @classmethod
    def around(cls, point: np.ndarray, spacing: float) -> "Window":
        """Snapped to a lattice fixed in the patient, so that nearby clicks and any slice order meet the same voxels."""
        x, y, z = (np.floor(point / spacing - MIDDLE + 0.5) * spacing).tolist()
        return cls((x, y, z), spacing)

    def points(self) -> np.ndarray:
        """Every voxel's position (3, z, y, x), in mm."""
        return np.indices((SIDE,) * 3)[::-1] * self.spacing + np.reshape(self.corner, (3, 1, 1, 1))

    def indices(self, points: np.ndarray) -> np.ndarray:
        """Positions (3, ...) as fractional z, y, x indices."""
        return ((points.T - self.corner) / self.spacing).T[::-1]


def graph_inputs(hu: np.ndarray, spacing: float, hu_range: tuple[float, float]) -> dict[str, np.ndarray]:
    """One case, with both inputs from 0 to 1."""
    return {"window": scale_hu(hu, hu_range)[None, None], "fineness": np.full((1, 1), 1 / spacing, np.float32)}


def scale_hu(hu: np.ndarray, hu_range: tuple[float, float]) -> np.ndarray:
    low, high = hu_range
    return (hu.astype(np.float32).clip(low, high) - low) / (high - low)
