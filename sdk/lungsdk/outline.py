"""One nodule's outline in a window, and what is measured from it."""

from dataclasses import dataclass

import numpy as np

from lungsdk.volume import interpolate
from lungsdk.window import SIDE, Window

LEVEL = 0.42  # the chance at which outlines of `val` nodules hold as much as the readers' do
REACH_VOXELS = 5  # how far outside a nodule a click may lie
WIDEST_VOXELS = 27


@dataclass(frozen=True)
class Outline:
    """`mask` is the connected piece nearest the click, and `chance` the graph's output on and around that piece."""

    window: Window
    mask: np.ndarray
    chance: np.ndarray

    @classmethod
    def nearest(cls, window: Window, chance: np.ndarray, point: np.ndarray) -> "Outline | None":
        # A faint nodule that the graph is sure of may reach the level nowhere, so its own peak sets the level.
        inside = chance >= min(LEVEL, max(0.02, 0.6 * float(chance.max())))
        voxels = np.argwhere(inside)
        distances = np.linalg.norm(voxels - window.indices(point), axis=1)
        if not len(voxels) or distances.min() > REACH_VOXELS:
            return None
        mask = np.zeros_like(inside)
        mask[tuple(voxels[distances.argmin()])] = True
        while not np.array_equal(grown := _grown(mask) & inside, mask):
            mask = grown
        return cls(window, mask, np.where(mask, np.maximum(chance, LEVEL + 0.01), chance * (_grown(mask) & ~inside)))

    def points(self) -> np.ndarray:
        """The positions (3, n) of the nodule's voxels."""
        return (np.argwhere(self.mask)[:, ::-1] * self.window.spacing + self.window.corner).T

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Whether each position (3, ...) lies in the nodule."""
        return interpolate(np.pad(self.chance, 1), self.window.indices(points) + 1) >= LEVEL

    @property
    def centre(self) -> np.ndarray:
        return self.points().mean(1)

    @property
    def fits(self) -> bool:
        """Whether the window shows lung or wall on every side of the nodule."""
        voxels = np.argwhere(self.mask)
        return bool(voxels.min() > 0 and voxels.max() < SIDE - 1 and np.ptp(voxels, axis=0).max() < WIDEST_VOXELS)

    @property
    def volume_mm3(self) -> float:
        """Voxels count by their chance, which is steadier than all or nothing for a nodule a few voxels wide."""
        return float(self.chance.sum() * self.window.spacing**3)

    @property
    def diameter_mm(self) -> float:
        """The longest distance across any axial section, from edge to edge."""
        angles = np.linspace(0, np.pi, 60, endpoint=False)
        directions = np.array([np.sin(angles), np.cos(angles)])
        widths = [np.ptp(np.argwhere(section) @ directions, axis=0).max() for section in self.mask if section.any()]
        return float((max(widths) + 1) * self.window.spacing)


def _grown(mask: np.ndarray) -> np.ndarray:
    """One voxel wider in every direction, diagonals included."""
    for axis in range(3):
        before, mask = np.moveaxis(mask, axis, 0), mask.copy()
        after = np.moveaxis(mask, axis, 0)
        after[1:] |= before[:-1]
        after[:-1] |= before[1:]
    return mask
