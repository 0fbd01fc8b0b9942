"""`dual-branch`: a slice at 1 mm, and the mask of each candidate on it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np
from skimage.measure import label, regionprops

from lungsdk.core.errors import Refusal
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.readers.plane import Picture, to_bytes
from lungsdk.tables import Row
from lungsdk.tasks.prepared.steps import Step, View, centred, middle
from lungsdk.tasks.prepared.steps.watershed import MOST_CANDIDATES, candidates

SIDE = 512
LEVELS = tuple(f"level {level}" for level in range(6))


@dataclass(frozen=True)
class WholeSlice(Step):
    """The slice alone, padded to 512 x 512."""

    def views(self, picture: Picture, mask: np.ndarray | None) -> list[View]:
        return [View({"input": _padded(_resampled(picture.pixels, picture))})]

    def labelled_set(self, data: Path) -> LabelledSet:
        return LabelledSet.read(data, ["file"])

    def label(self, row: Row) -> str:
        column = "rating_median" if "rating_median" in row.cells else "label"
        if not 0 <= (rating := row.number(column)) <= 5:
            raise row.fault(column, "must be a level from 0 to 5")
        # A half rounds away from 3, as the median of two readers does in "benign" and "malignant".
        return LEVELS[math.floor(rating + 0.5) if rating > 3 else math.ceil(rating - 0.5)]


@dataclass(frozen=True)
class Candidates(WholeSlice):
    """A view for each piece of the given mask, or else for each of the watershed's candidates."""

    options: ClassVar[frozenset[str]] = frozenset({"mask"})
    mask_size: int = 64
    with_image: bool = True

    def views(self, picture: Picture, mask: np.ndarray | None) -> list[View]:
        hu = _resampled(picture.pixels, picture)
        if mask is None:
            pieces = candidates(hu)
        else:
            shares = _resampled(mask.astype(np.float32), picture)
            pieces = [each.coords for each in regionprops(label(shares > shares.max() / 2))]
            if not 0 < len(pieces) <= MOST_CANDIDATES:
                raise Refusal("invalid_mask", f"The mask has {len(pieces)} pieces, and the limit is {MOST_CANDIDATES}")
        if not pieces:
            raise Refusal("no_nodule", "The watershed found no candidate of 3 mm or more")
        image, scale = _padded(hu), np.divide(picture.pixels.shape, hu.shape)
        return [self._view(image, hu, pixels, scale) for pixels in pieces]

    def answer(self, probabilities: np.ndarray) -> np.ndarray:
        """That of the candidate most likely to be rated 4 or 5, so that a benign nodule hides no other."""
        return probabilities[probabilities[:, -2:].sum(1).argmax()]

    def _view(self, image: np.ndarray, hu: np.ndarray, pixels: np.ndarray, scale: np.ndarray) -> View:
        mask = np.zeros(hu.shape, np.uint8)
        mask[tuple(pixels.T)] = 1
        whole = centred(mask * np.uint8(255), pixels.mean(0), SIDE, 0)
        pooled = cv2.resize(whole, (self.mask_size,) * 2, interpolation=cv2.INTER_AREA)[None]
        return View(
            {"input": image, "mask": pooled} if self.with_image else {"input": pooled}, _measure(mask, hu, scale)
        )


def _measure(mask: np.ndarray, hu: np.ndarray, scale: np.ndarray) -> dict[str, Any]:
    """Positions are x, y in the input's own pixels."""
    region = regionprops(mask, hu)[0]
    return {
        "box": np.rint(np.reshape(region.bbox, (2, 2)) * scale)[:, ::-1].astype(int).ravel().tolist(),
        "centroid": ((np.add(region.centroid, 0.5) * scale)[::-1]).round(1).tolist(),
        "diameter_mm": round(float(region.equivalent_diameter_area), 1),
        "perimeter_mm": round(float(region.perimeter), 1),
        "mean_hu": round(float(region.intensity_mean)),
        "eccentricity": round(float(region.eccentricity), 3),
    }


def _resampled(values: np.ndarray, picture: Picture) -> np.ndarray:
    """At 1 mm where the spacing is known, and in any case no wider than the graph's input."""
    size = np.multiply(values.shape, picture.spacing or 1)
    rows, columns = np.rint(size * min(1, SIDE / size.max())).astype(int).clip(1)
    return cv2.resize(values, (columns, rows), interpolation=cv2.INTER_AREA)


def _padded(hu: np.ndarray) -> np.ndarray:
    return centred(to_bytes(hu), middle(hu), SIDE, 0)[None]
