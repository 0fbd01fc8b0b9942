"""A rough lung field, good enough to place nodules and crops. It is never part of a model."""

import cv2
import numpy as np

SIDE = 96


def lung_field(film: np.ndarray) -> np.ndarray:
    """A (96, 96) uint8 mask of the two deepest basins that lie between brighter walls along the rows."""
    small = cv2.GaussianBlur(cv2.resize(film, (SIDE, SIDE), interpolation=cv2.INTER_AREA), (0, 0), 1.2)
    walls = np.minimum(np.maximum.accumulate(small, 1), np.maximum.accumulate(small[:, ::-1], 1)[:, ::-1])
    y, x = np.mgrid[:SIDE, :SIDE] / SIDE
    depth = (walls - small) * np.exp(-(((y - 0.45) / 0.42) ** 6) - ((x - 0.5) / 0.45) ** 8)
    basins = (depth >= 0.22 * np.percentile(depth, 95)).astype(np.uint8)
    basins = cv2.morphologyEx(basins, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5)))
    _, labels = cv2.connectedComponents(basins, connectivity=4)
    volumes = np.bincount(labels.astype(int).ravel(), (depth * basins).ravel())
    lungs = [label for label in np.argsort(-volumes)[:2] if volumes[label] >= 0.1 * volumes.max()]
    return np.isin(labels, lungs).astype(np.uint8)


def lung_box(field: np.ndarray) -> np.ndarray:
    """x0, y0, x1, y1 around the field, as shares of the film. Thin leaks into the shoulders are left out."""
    ys, xs = np.nonzero(field)
    (x0, x1), (y0, y1) = np.percentile(xs, [0.5, 99.5]), np.percentile(ys, [0.5, 99.5])
    return np.array([x0, y0, x1 + 1, y1 + 1]) / SIDE


def nodule_sites(field: np.ndarray) -> np.ndarray:
    """Places (n, 2) for a nodule, as x, y shares. Lung hidden by the heart and diaphragm counts a third as much."""
    seen = cv2.erode(field, np.ones((3, 3), np.uint8))
    hidden = cv2.dilate(field, np.ones((6, 13), np.uint8), anchor=(6, 5))
    x0, y0, x1, y1 = (lung_box(field) * SIDE).astype(int)
    hidden[: (y0 + y1) // 2] = hidden[:, :x0] = hidden[:, x1:] = 0
    sites = np.concatenate([np.argwhere(seen), np.argwhere(seen), np.argwhere(field | hidden)])
    return ((sites[:, ::-1] + 0.5) / SIDE).astype(np.float32)
