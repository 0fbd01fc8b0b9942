"""`radiomics`: 18 measurements of a masked crop."""

from dataclasses import dataclass

import numpy as np
from mahotas.features import haralick
from skimage.feature import graycomatrix, graycoprops, local_binary_pattern

from lungsdk.readers.plane import Picture
from lungsdk.tasks.prepared.steps import View
from lungsdk.tasks.prepared.steps.crops import Crop, masked_by_otsu

HARALICK = [
    "angular second moment",
    "contrast",
    "correlation",
    "variance",
    "inverse difference moment",
    "sum average",
    "sum variance",
    "sum entropy",
    "entropy",
    "difference variance",
    "difference entropy",
    "information measure 1",
    "information measure 2",
]
GLCM = ("energy", "homogeneity", "dissimilarity")
FEATURES = ("pixel count", *HARALICK, "LBP energy", *(f"GLCM {name}" for name in GLCM))
LEVELS = 32  # a nodule has too few pixels to fill a matrix of 256 levels


@dataclass(frozen=True)
class Radiomics(Crop):
    def views(self, picture: Picture, mask: np.ndarray | None) -> list[View]:
        image = masked_by_otsu(self.crop(picture, mask))
        coarse = image // (256 // LEVELS)
        patterns = np.bincount(local_binary_pattern(image, 8, 1, "uniform").astype(int).ravel()) / image.size
        pairs = graycomatrix(coarse, [1], np.arange(4) * np.pi / 4, LEVELS, symmetric=True, normed=True)
        features = [
            np.count_nonzero(image),
            *haralick(coarse, return_mean=True),
            np.square(patterns).sum(),
            *(graycoprops(pairs, name).mean() for name in GLCM),
        ]
        return [View({"input": np.array(features, np.float32)})]
