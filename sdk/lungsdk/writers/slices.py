"""A volume as axial pictures from the head down, as a radiologist sees them, however its slices were stored."""

import itertools
from typing import NamedTuple

import numpy as np
from PIL import Image

from lungsdk.imaging.volume import Volume
from lungsdk.writers.pictures import grey_picture
from lungsdk.writers.views import LUNG_WINDOW_HU

WINDOWS_HU = {"lung": LUNG_WINDOW_HU, "soft tissue": (-160, 240)}
MOST_PIXELS_A_SIDE = 1024


class Place(NamedTuple):
    slice: int
    x: float
    y: float


class AxialSlices:
    def __init__(self, volume: Volume) -> None:
        self._volume = volume
        ends = [(0, size - 1) for size in reversed(volume.shape)]
        corners = np.array([volume.affine @ (*corner, 1) for corner in itertools.product(*ends)])
        self._low, extent = corners.min(0), np.ptp(corners, axis=0)
        finest = np.linalg.norm(volume.steps, axis=1).min()
        self._pixel_mm = max(finest, extent[:2].max() / MOST_PIXELS_A_SIDE)
        self.size = (round(extent[0] / self._pixel_mm) + 1, round(extent[1] / self._pixel_mm) + 1)
        self.count = round(extent[2] / np.abs(volume.affine[2, :3]).max()) + 1
        self._heights = np.linspace(corners[:, 2].max(), self._low[2], self.count)

    def place_of(self, position: list[float]) -> Place:
        x, y = ((position[:2] - self._low[:2]) / self._pixel_mm + 0.5).tolist()
        return Place(int(np.abs(self._heights - position[2]).argmin()), x, y)

    def picture(self, number: int, window: str) -> Image.Image:
        down, across = np.indices(self.size[::-1]) * self._pixel_mm
        height = np.full(down.shape, self._heights[min(number, self.count - 1)])
        plane = np.stack([self._low[0] + across, self._low[1] + down, height])
        hu = np.where(self._volume.contains(plane).T, self._volume.sample(plane), LUNG_WINDOW_HU[0])
        return grey_picture(hu, *WINDOWS_HU[window])
