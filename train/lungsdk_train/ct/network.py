"""The whole `ct-nodule` graph: whether a nodule lies in the middle of the window, its outline and its rating."""

from functools import partial

import torch
from torch import Tensor, nn

from lungsdk.window import SIDE
from lungsdk_train.ct.rater import MEASURES, Rater, describe
from lungsdk_train.layers import conv

CELL = 4  # voxels to a side of each place that the finder judges
VERIFIER_WIDTH = 32
conv3 = partial(conv, dimensions=3)


def _fold_in(volume: Tensor) -> Tensor:
    """(n, c, 32, 32, 32) as (n, 8c, 16, 16, 16). No detail is lost, and wide, small layers are what CPUs run well."""
    half = SIDE // 2
    pieces = volume.reshape(-1, half, 2, half, 2, half, 2).permute(0, 2, 4, 6, 1, 3, 5)
    return pieces.reshape(-1, 8 * volume.shape[1], half, half, half).contiguous(memory_format=torch.channels_last_3d)


def _fold_out(pieces: Tensor) -> Tensor:
    half = SIDE // 2
    return pieces.reshape(-1, 2, 2, 2, half, half, half).permute(0, 4, 1, 5, 2, 6, 3).reshape(-1, 1, SIDE, SIDE, SIDE)


def _tissue(window: Tensor) -> Tensor:
    """Lung near zero, and faint opacities stretched, since ground glass lies in the lowest third of the range."""
    return (window + 0.05).sqrt() * 3 - 1.3


class Segmenter(nn.Module):
    """A U-Net from a window to the logits of the nodule in its middle."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(conv3(8, 32), conv3(32, 32))
        self.middle = nn.Sequential(conv3(32, 64, stride=2), conv3(64, 64))
        self.coarse = nn.Sequential(conv3(64, 96, stride=2), conv3(96, 64), nn.Upsample(scale_factor=2))
        self.middle_up = nn.Sequential(conv3(64, 32), nn.Upsample(scale_factor=2))
        self.fine_up = conv3(32, 32)
        self.head = nn.Conv3d(32, 8, 1)
        self.head.bias = nn.Parameter(torch.full([8], -4.0))

    def forward(self, window: Tensor) -> Tensor:
        fine = self.fine(_fold_in(_tissue(window)))
        middle = self.middle(fine)
        merged = self.fine_up(fine + self.middle_up(middle + self.coarse(middle)))
        with torch.autocast(window.device.type, enabled=False):
            return _fold_out(self.head(merged.float()))

    def outline(self, window: Tensor) -> Tensor:
        """Each voxel's chance, averaged over the window and its mirror image."""
        both = self(torch.cat([window, window.flip(2, 3, 4)], 1).reshape(-1, 1, SIDE, SIDE, SIDE))
        both = both.sigmoid().reshape(-1, 2, SIDE, SIDE, SIDE)
        return (both[:, :1] + both[:, 1:].flip(2, 3, 4)) / 2


class Finder(nn.Module):
    """A window to the logit (n, 1, 8, 8, 8) that each cell lies in a nodule."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(conv3(8, 16), conv3(16, 32, 4, 2), conv3(32, 48), conv3(48, 48), conv3(48, 32))
        self.head = nn.Conv3d(32, 1, 1)
        self.head.bias = nn.Parameter(torch.tensor([-3.0]))

    def forward(self, window: Tensor) -> Tensor:
        return self.head(self.features(_fold_in(_tissue(window))))

    def in_middle(self, window: Tensor) -> Tensor:
        middle = slice(SIDE // CELL // 2 - 1, SIDE // CELL // 2 + 1)
        return self(window)[:, 0, middle, middle, middle].amax((1, 2, 3))


class CtNodule(nn.Module):
    """A `window` (n, 1, 32, 32, 32) and its `fineness` in voxels a mm (n, 1) to `found` (n), `mask` and `score` (n)."""

    def __init__(self) -> None:
        super().__init__()
        self.segmenter = Segmenter()
        self.finder = Finder()
        self.rater = Rater()
        self.verifier = nn.Sequential(nn.Linear(1 + MEASURES, VERIFIER_WIDTH), nn.ReLU(), nn.Linear(VERIFIER_WIDTH, 1))

    def forward(self, window: Tensor, fineness: Tensor) -> dict[str, Tensor]:
        mask, measures, evidence = self.look(window, fineness)
        return {"score": self.rater(measures).sigmoid(), "found": self.verifier(evidence)[:, 0].sigmoid(), "mask": mask}

    def look(self, window: Tensor, fineness: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The outline, its measurements, and the verifier's inputs."""
        mask = self.segmenter.outline(window)
        measures = describe(window, mask, fineness)
        return mask, measures, torch.cat([self.finder.in_middle(window)[:, None], self.rater.standardise(measures)], 1)
