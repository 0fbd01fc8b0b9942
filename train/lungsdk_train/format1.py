"""The networks of runs of format 1, by the names and arguments that those hold. Only their migration uses these."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from lungsdk_train.ct.network import CtNodule, Finder, Segmenter, mirror_averaged, verifier
from lungsdk_train.ct.rater import MEASURES, Rater, describe
from lungsdk_train.cxr.contrast import (
    BAND_NEIGHBOURHOOD,
    BLOCKS,
    CONTRAST_FLOOR,
    HALF,
    NEIGHBOURHOOD,
    SIZE,
    LocalContrast,
    filtered,
    gaussian,
    middle_mean,
)
from lungsdk_train.cxr.network import CxrNodule, Detector, InputCheck, pick_peaks, pool_logits, thumbnail
from lungsdk_train.systems.networks import Classifying

BAND_EDGES = (1.0, 2.6, 6.6)  # sigmas; the last band ends at NEIGHBOURHOOD


class Bands(nn.Module):
    """Films (n, 1, 192, 192) as three bands of that size."""

    edges: Tensor
    background: Tensor
    means: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        edges = torch.stack([gaussian(sigma, HALF, HALF) for sigma in BAND_EDGES])
        self.register_buffer("edges", edges, persistent=False)
        self.register_buffer("background", gaussian(NEIGHBOURHOOD, HALF, BLOCKS), persistent=False)
        self.register_buffer("spread", gaussian(BAND_NEIGHBOURHOOD, HALF, BLOCKS), persistent=False)
        # To pool three channels, OpenVINO would first pad them to sixteen.
        self.register_buffer("means", functional.avg_pool1d(torch.eye(HALF), HALF // BLOCKS).T, persistent=False)

    def forward(self, films: Tensor) -> Tensor:
        blurred = filtered(films, self.edges)
        background = filtered(functional.avg_pool2d(films, HALF // BLOCKS), self.background)
        bands = blurred - torch.cat([blurred[:, 1:], background], 1)
        local = filtered(bands.abs(), self.means) + 1e-6
        return (bands / filtered(local + CONTRAST_FLOOR * middle_mean(local), self.spread)).clamp(-3, 3)


class EarlierCxrNodule(nn.Module):
    """Versions 1 to 3. The detector sees a film of 192 px as `Bands`, or else the local contrast of one of 384 px."""

    calibration: Tensor

    def __init__(self, pooled: bool = False, banded: bool = False) -> None:
        super().__init__()
        self.pooled = pooled
        self.contrast = LocalContrast(HALF if banded else SIZE)
        self.view = Bands() if banded else None
        self.check = InputCheck()
        self.detector = Detector()
        if banded:
            self.detector = self.detector.with_stem(nn.Conv2d(len(BAND_EDGES), 64, 7, 2, 3, bias=False))
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))

    def forward(self, film: Tensor) -> dict[str, Tensor]:
        contrast = self.contrast(film)
        maps = self.detector(self.view(film) if self.view else contrast)
        logits = pool_logits(maps[:, :1]) if self.pooled else maps[:, :1]
        scores, boxes = pick_peaks((logits * self.calibration[0] + self.calibration[1]).sigmoid(), maps[:, 1:])
        check = self.check(thumbnail(film, contrast)).softmax(1)
        return {"score": scores[:, 0], "scores": scores, "boxes": boxes, "check": check}


class EarlierCtNodule(nn.Module):
    """Version 1, with no refiner, and a verifier that is not told of the outline's edge."""

    def __init__(self) -> None:
        super().__init__()
        self.segmenter, self.finder, self.rater = Segmenter(), Finder(), Rater()
        self.verifier = verifier(1 + MEASURES, members=1)

    def forward(self, window: Tensor, fineness: Tensor) -> dict[str, Tensor]:
        mask = mirror_averaged(self.segmenter, window)
        measures = describe(window, mask, fineness)
        evidence = torch.cat([self.finder.in_middle(window)[:, None], self.rater.standardise(measures)], 1)
        return {"score": self.rater(measures).sigmoid(), "found": self.verifier(evidence)[:, 0].sigmoid(), "mask": mask}


def _cxr_nodule(layered: bool = False, **earlier: bool) -> nn.Module:
    return CxrNodule() if layered else EarlierCxrNodule(**earlier)


def _ct_nodule(**arguments: object) -> nn.Module:
    return CtNodule() if arguments else EarlierCtNodule()


NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "lungsdk_train.cxr.network:CxrNodule": _cxr_nodule,
    "lungsdk_train.ct.network:CtNodule": _ct_nodule,
    "lungsdk_train.systems.networks:Classifying": Classifying,
}
