"""Nodule candidates on an axial slice at 1 mm: Gabor filters, smoothing, then a watershed inside the lungs."""

import cv2
import numpy as np
from scipy import ndimage
from skimage.measure import regionprops
from skimage.morphology import h_maxima
from skimage.segmentation import watershed

from lungsdk.core.errors import Refusal

SMALLEST_MM = 3
MOST_CANDIDATES = 16
LUNG_HU, TISSUE_HU = -450, -560
SMALLEST_LUNG_MM2 = 150
WALL_NODULE_MM = 25  # the widest dent in a lung's edge that is counted as lung
GABOR_GAIN = 0.4
_KERNELS = [cv2.getGaborKernel((15, 15), 2.5, angle, 10, 1, 0, cv2.CV_32F) for angle in np.arange(4) * np.pi / 4]
GABOR_BANK = [(kernel - kernel.mean()) / np.abs(kernel).sum() for kernel in _KERNELS]


def candidates(hu: np.ndarray) -> list[np.ndarray]:
    """Each candidate's pixels (n, 2), the thickest and roundest first."""
    lungs = _lungs(hu)
    # A vessel answers one direction's filter. Only a blob answers all four.
    blobs = np.min([cv2.filter2D(hu, -1, kernel) for kernel in GABOR_BANK], 0)
    tissue = (cv2.GaussianBlur(hu + GABOR_GAIN * blobs, (0, 0), 0.8) > TISSUE_HU) & lungs
    depth = cv2.distanceTransform(tissue.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    markers, _ = ndimage.label(h_maxima(depth, 0.7) & (depth > 1), np.ones((3, 3)))
    regions = [
        each for each in regionprops(watershed(-depth, markers, mask=tissue)) if _diameter(each.area) >= SMALLEST_MM
    ]
    regions.sort(key=lambda each: -(depth[tuple(each.coords.T)].max() ** 3) / each.area)
    return [each.coords for each in regions[:MOST_CANDIDATES]]


def _diameter(area: float) -> float:
    return 2 * np.sqrt(area / np.pi)


def _lungs(hu: np.ndarray) -> np.ndarray:
    dark, _ = ndimage.label(cv2.GaussianBlur(hu, (0, 0), 1) < LUNG_HU)
    is_lung = np.bincount(dark.ravel()) >= SMALLEST_LUNG_MM2
    is_lung[np.concatenate([[0], dark[0], dark[-1], dark[:, 0], dark[:, -1]])] = False  # the air around the body
    if not is_lung.any():
        raise Refusal("no_lung", "No lung was found on this slice")
    dent = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (WALL_NODULE_MM,) * 2)
    return ndimage.binary_fill_holes(cv2.morphologyEx(is_lung[dark].astype(np.uint8), cv2.MORPH_CLOSE, dent))
