"""The whole `ct-nodule` graph: whether a nodule lies in the middle of the window, its outline and its rating."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from lungsdk.imaging.window import SIDE
from lungsdk_train.ct.edges import EDGE_MEASURES, describe_edges, has_edge
from lungsdk_train.ct.filters import SPACE
from lungsdk_train.ct.rater import MEASURES, Rater, describe
from lungsdk_train.layers import conv

CELL = 4  # voxels to a side of each place that the finder judges
FOLDS = 5  # of the rater's calibration, and of the verifier, which has a member for each
VERIFIER_WIDTH = 32
MARGIN = 8  # voxels on each side of the window that the refiner does not see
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


class Refiner(nn.Module):
    """A U-Net on the window's middle at full resolution, where the segmenter has two cells for a 4 mm nodule."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(conv3(1, 16), conv3(16, 32))
        self.coarse = nn.Sequential(conv3(32, 48, stride=2), conv3(48, 48), conv3(48, 32), nn.Upsample(scale_factor=2))
        self.fine_up = conv3(32, 16)
        self.head = nn.Conv3d(16, 1, 1)
        self.head.bias = nn.Parameter(torch.tensor([-3.0]))
        self.to(memory_format=torch.channels_last_3d)

    def forward(self, middle: Tensor) -> Tensor:
        fine = self.fine(_tissue(middle))
        return self.head(self.fine_up(fine + self.coarse(fine)))

    def refine(self, window: Tensor, mask: Tensor) -> Tensor:
        """Averaged with the segmenter's `mask`, with equal weight where that lies well within the middle."""
        core = mask * mask
        beyond = core.sum(SPACE, keepdim=True) - _inner(core, MARGIN + 1).sum(SPACE, keepdim=True)
        change = mirror_averaged(self, _inner(window, MARGIN)) - _inner(mask, MARGIN)
        return mask + functional.pad(change * (0.5 - beyond / 20).clamp(0), (MARGIN,) * 6)


def _inner(volume: Tensor, margin: int) -> Tensor:
    return volume[..., margin:-margin, margin:-margin, margin:-margin]


def mirror_averaged(network: nn.Module, window: Tensor) -> Tensor:
    """Each voxel's chance, averaged over the window and its mirror image."""
    sides = window.shape[2:]
    both = network(torch.cat([window, window.flip(SPACE)], 1).reshape(-1, 1, *sides)).sigmoid().reshape(-1, 2, *sides)
    return (both[:, :1] + both[:, 1:].flip(SPACE)) / 2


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
        self.refiner = Refiner()
        self.finder = Finder()
        self.rater = Rater()
        self.verifier = verifier(1 + MEASURES + EDGE_MEASURES, FOLDS)

    def forward(self, window: Tensor, fineness: Tensor) -> dict[str, Tensor]:
        mask, measures, evidence = self.look(window, fineness)
        found = self.verifier(evidence)[:, 0].sigmoid() * has_edge(evidence[:, -EDGE_MEASURES:])
        return {"score": self.rater(measures).sigmoid(), "found": found, "mask": mask}

    def outline(self, window: Tensor) -> Tensor:
        return self.refiner.refine(window, mirror_averaged(self.segmenter, window))

    def look(self, window: Tensor, fineness: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The outline, its measurements, and the verifier's inputs."""
        mask = self.outline(window)
        measures = describe(window, mask, fineness)
        finder_logit = self.finder.in_middle(window)[:, None]
        evidence = torch.cat([finder_logit, self.rater.standardise(measures), describe_edges(window, mask)], 1)
        return mask, measures, evidence


def verifier(inputs: int, members: int) -> nn.Module:
    """Several small networks side by side, as one."""
    width = members * VERIFIER_WIDTH
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, 1))
