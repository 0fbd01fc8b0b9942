"""A nodule in the middle of an axial crop, outlined with no one's help: for `deep-ensemble` and `transfer`."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.segmentation import flood

from lungsdk.core.errors import Refusal
from lungsdk.datasets.crops import DIAMETER, labelled_crops
from lungsdk.datasets.labelled_set import LabelledCase, LabelledSet
from lungsdk.readers.plane import BLACK_HU, Picture, to_bytes
from lungsdk.tables import Row
from lungsdk.tasks.prepared.steps import Step, View, centred, middle

SIDE = 64
LARGEST_CROP = 128  # anything wider is a whole slice, whose middle is not where the nodule is
FAINTEST_HU = 40  # above the lung around it
CALCIUM_HU = 350
RADII = np.hypot(*(np.indices((SIDE + 1,) * 2) - SIDE // 2))


@dataclass(frozen=True)
class Crop(Step):
    options: ClassVar[frozenset[str]] = frozenset({"mask", "at", "series"})  # a mask only says where the nodule is

    def crop(self, picture: Picture, mask: np.ndarray | None) -> np.ndarray:
        """HU in a square of odd side, so that one pixel is its centre."""
        if mask is None and max(picture.pixels.shape) > LARGEST_CROP:
            raise Refusal("no_point", f"This is wider than a nodule's crop of at most {LARGEST_CROP} pixels")
        if mask is not None and ndimage.label(mask, np.ones((3, 3)))[1] > 1:
            raise Refusal("invalid_mask", "The mask has several pieces, and this model rates one nodule")
        centre = middle(picture.pixels) if mask is None else np.argwhere(mask).mean(0)
        return centred(picture.pixels, centre, SIDE + 1, BLACK_HU)

    def labelled_set(self, data: Path) -> LabelledSet:
        return LabelledSet.read(data, ["label"])

    def labelled(self, rows: list[Row]) -> list[LabelledCase | None]:
        return labelled_crops(rows)


@dataclass(frozen=True)
class MaskedCrop(Crop):
    """64 x 64, with all but the nodule set to 0."""

    def views(self, picture: Picture, mask: np.ndarray | None) -> list[View]:
        return [View({"input": masked_by_otsu(self.crop(picture, mask))[None]})]


@dataclass(frozen=True)
class GrownRegion(Crop):
    """The square around a region grown from the centre: 32 x 32, equalised and median filtered."""

    largest_mm: float = 20

    def labelled(self, rows: list[Row]) -> list[LabelledCase | None]:
        cases = super().labelled(rows)
        return [case if case and case.sizes.get(DIAMETER, 0) < self.largest_mm else None for case in cases]

    def views(self, picture: Picture, mask: np.ndarray | None) -> list[View]:
        hu = self.crop(picture, mask)
        smooth, seed, lung = _levels(hu)
        # Held to the seed's level, all that is brighter joins the region too.
        region = _detached(flood(smooth.clip(max=smooth[seed]), seed, tolerance=(smooth[seed] - lung) / 2), seed)
        pixels = np.argwhere(region)
        centre, side = (pixels.min(0) + pixels.max(0)) / 2, int(np.ptp(pixels, axis=0).max()) + 7
        square = centred(to_bytes(hu), centre, side, 0)
        equalised = cv2.createCLAHE(2.0, (8, 8)).apply(cv2.resize(square, (32, 32)))
        return [View({"input": cv2.medianBlur(equalised, 3)[None]})]


def masked_by_otsu(hu: np.ndarray) -> np.ndarray:
    smooth, seed, lung = _levels(hu)
    # A chest wall in the crop lifts Otsu's level above a ground-glass nodule, so the nodule's own level caps it.
    level = min(threshold_otsu(smooth.clip(BLACK_HU, 100)), lung + 0.55 * (min(smooth[RADII <= 3].mean(), 100) - lung))
    if smooth[seed] > CALCIUM_HU:  # brighter than any wall that it touches
        level = smooth[seed] / 5
    return (np.maximum(to_bytes(hu), 1) * _detached(smooth > level, seed))[:SIDE, :SIDE]


def _levels(hu: np.ndarray) -> tuple[np.ndarray, tuple[int, ...], float]:
    """The smoothed crop, the nodule's brightest place near the centre, and the lung's level."""
    smooth = ndimage.gaussian_filter(hu.clip(BLACK_HU), 0.7)
    seed = tuple(map(int, np.unravel_index(np.where(RADII <= 3, smooth - 15 * RADII, -np.inf).argmax(), hu.shape)))
    lung = float(min(np.percentile(smooth[RADII < 16], 25), np.percentile(smooth, 25), -650))
    if smooth[seed] < lung + FAINTEST_HU:
        raise Refusal("no_nodule", "Nothing brighter than lung lies in the middle of the crop")
    return smooth, seed, lung


def _detached(bright: np.ndarray, seed: tuple[int, ...]) -> np.ndarray:
    """The nodule without what touches it. A wall lies on one side of the centre only, and a vessel is thin."""
    bright = _piece_at(bright, seed)
    core = ndimage.binary_fill_holes(_piece_at(bright & ndimage.binary_dilation(bright[::-1, ::-1]), seed))
    depth = ndimage.distance_transform_edt(np.pad(core, 1))[1:-1, 1:-1]
    thick = max(1, int(0.7 * depth[RADII <= 4].max()))
    body = _piece_at(depth > thick, seed) if (depth > thick).any() else core
    return _piece_at((bright | core) & (ndimage.distance_transform_edt(~body) <= thick + 1.5), seed)


def _piece_at(mask: np.ndarray, seed: tuple[int, ...]) -> np.ndarray:
    """The connected piece nearest `seed`. With none, the seed itself."""
    pieces, count = ndimage.label(mask)
    if not count:
        pieces[seed] = 1
    pixels = np.argwhere(pieces)
    return pieces == pieces[tuple(pixels[np.square(pixels - seed).sum(1).argmin()])]
