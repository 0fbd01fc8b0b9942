"""One nodule's outline in a window, and what is measured from it."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import Struct

from lungsdk.imaging.volume import Volume, interpolate
from lungsdk.imaging.window import SIDE, Window


class OutlineSettings(Struct, frozen=True):
    """How one model's map of probabilities is read."""

    level: float  # the probability at a nodule's edge
    # A faint nodule may reach `level` nowhere. Its edge is then at this share of its peak, but not below the least.
    peak_share: float
    least_level: float
    reach_voxels: float  # how far outside a nodule a click may lie
    widest_voxels: int  # a wider nodule needs a coarser window


@dataclass(frozen=True)
class Outline:
    """`mask` is the connected piece nearest the click, and `probability` the graph's output on and around it."""

    window: Window
    mask: np.ndarray
    probability: np.ndarray
    settings: OutlineSettings

    @classmethod
    def nearest(
        cls, window: Window, probability: np.ndarray, point: np.ndarray, settings: OutlineSettings
    ) -> "Outline | None":
        faint_level = max(settings.least_level, settings.peak_share * float(probability.max()))
        inside = probability >= min(settings.level, faint_level)
        voxels = np.argwhere(inside)
        distances = np.linalg.norm(voxels - window.indices(point), axis=1)
        if not len(voxels) or distances.min() > settings.reach_voxels:
            return None
        mask = np.zeros_like(inside)
        mask[tuple(voxels[distances.argmin()])] = True
        while not np.array_equal(grown := _grown(mask) & inside, mask):
            mask = grown
        rim = _grown(mask) & ~inside
        above_level = np.maximum(probability, settings.level + 0.01)
        return cls(window, mask, np.where(mask, above_level, probability * rim), settings)

    def points(self) -> np.ndarray:
        """The positions (3, n) of the nodule's voxels."""
        return (np.argwhere(self.mask)[:, ::-1] * self.window.spacing + self.window.corner).T

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Whether each position (3, ...) lies in the nodule."""
        return interpolate(np.pad(self.probability, 1), self.window.indices(points) + 1) >= self.settings.level

    @property
    def centre(self) -> np.ndarray:
        return self.points().mean(1)

    @property
    def fits(self) -> bool:
        """Whether the window shows lung or wall on every side of the nodule."""
        voxels = np.argwhere(self.mask)
        clear_of_faces = voxels.min() > 0 and voxels.max() < SIDE - 1
        return bool(clear_of_faces and np.ptp(voxels, axis=0).max() < self.settings.widest_voxels)

    @property
    def volume_mm3(self) -> float:
        """Voxels count by their probability, which is steadier than all or nothing for a nodule a few voxels wide."""
        return float(self.probability.sum() * self.window.spacing**3)

    @property
    def diameter_mm(self) -> float:
        """The longest distance across any axial section, from edge to edge."""
        angles = np.linspace(0, np.pi, 60, endpoint=False)
        directions = np.array([np.sin(angles), np.cos(angles)])
        widths = [np.ptp(np.argwhere(section) @ directions, axis=0).max() for section in self.mask if section.any()]
        return float((max(widths) + 1) * self.window.spacing)


def label_map(volume: Volume, outlines: dict[int, Outline], origins: np.ndarray) -> np.ndarray:
    """Each voxel's nodule number, on slices that start at `origins`."""
    labels = np.zeros(volume.shape, np.uint8 if max(outlines, default=0) < 256 else np.uint16)
    even = replace(volume, origins=origins)
    for number, outline in outlines.items():
        reached = even.indices(outline.points())
        margin = 1 + outline.window.spacing / np.linalg.norm(volume.affine[:, 2::-1], axis=0)
        low, high = (
            edge.clip(0, labels.shape).astype(int) for edge in (reached.min(1) - margin, reached.max(1) + margin + 1)
        )
        voxels = np.indices(high - low).reshape(3, -1).T + low
        positions = origins[voxels[:, 0]] + voxels[:, 1:] @ volume.steps
        labels[tuple(voxels[outline.covers(positions.T)].T)] = number
    return labels


def _grown(mask: np.ndarray) -> np.ndarray:
    """One voxel wider in every direction, diagonals included."""
    for axis in range(3):
        before, mask = np.moveaxis(mask, axis, 0), mask.copy()
        after = np.moveaxis(mask, axis, 0)
        after[1:] |= before[:-1]
        after[:-1] |= before[1:]
    return mask
