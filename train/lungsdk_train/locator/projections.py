"""Films computed from CT scans. They are the only lateral views that the locator can learn from."""

from pathlib import Path

import cv2
import numpy as np

from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.imaging.film import to_unit_range
from lungsdk.readers.ct import read_volume
from lungsdk_train.locator.chests import SIDE, Chest

LATERAL_DEGREES = (62, 75, 84, 90, 96, 105, 118)
FRONTAL_DEGREES = (-5, 0, 5)


def read_projections(folder: Path) -> tuple[list[Chest], list[Chest]]:
    """Frontal and lateral views of each whole `train` scan. With both, the look of a projection is no clue."""
    frontal, lateral = [], []
    for row in LabelledSet.read(folder, ["folder", "split"]).in_split("train", None):
        if row.get("extent") in ("", "whole"):
            hu = read_volume(folder / row.text("folder")).block(slice(None))[::-1]
            density = [_density(cv2.resize(each.astype(np.float32), (SIDE, SIDE))) for each in hu]
            frontal += [_projection(density, degrees) for degrees in FRONTAL_DEGREES]
            lateral += [_projection(density, degrees) for degrees in LATERAL_DEGREES]
    return frontal, lateral


def _density(hu: np.ndarray) -> np.ndarray:
    """Without the scanner's table. Bone stands out more at a film's energies than at a scan's."""
    solid = cv2.morphologyEx((hu > -500).astype(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    body = cv2.fillConvexPoly(np.zeros_like(solid), cv2.convexHull(cv2.findNonZero(solid)), (1,))
    return body * ((hu + 1000).clip(0) + (hu - 150).clip(0, 1000))


def _projection(slices: list[np.ndarray], degrees: float) -> Chest:
    turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), degrees, 1)
    sums = np.array([cv2.warpAffine(each, turn, (SIDE, SIDE)).sum(0) for each in slices])
    body = np.flatnonzero(sums.mean(0) > 0.15 * sums.mean(0).max())
    image = cv2.resize(sums[:, max(0, body[0] - 15) : body[-1] + 15], (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    sharpened = 2 * image - cv2.GaussianBlur(image, (0, 0), 6)
    return Chest.of(to_unit_range(sharpened.clip(0, np.percentile(sharpened, 99))) ** 1.3)
