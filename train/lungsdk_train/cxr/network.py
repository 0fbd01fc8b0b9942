"""The whole `cxr-nodule` graph: normalise, check the input, detect, calibrate and pick peaks."""

from copy import deepcopy
from itertools import pairwise

import timm
import torch
from timm.models.resnet import BasicBlock
from torch import Tensor, nn
from torch.nn import functional

from lungsdk.tasks.cxr import CHECK_CLASSES, MAX_FINDINGS
from lungsdk_train.cxr.contrast import FOLD, GRID, Layers, LocalContrast
from lungsdk_train.layers import conv

STRIDE = 8
THUMBNAIL = 96
CANDIDATES = 48
BOX_UNIT = 24.0  # pixels; box outputs of zero describe a box this wide
SMALL, LARGE = "resnet18.a1_in1k", "resnet34.a1_in1k"  # the backbones of the two sizes


class Detector(nn.Module):
    """Local contrast (n, 1, h, w) to maps (n, 5, h/8, w/8): logit, box centre offset x and y, log width and height."""

    def __init__(self, backbone: str = SMALL, pretrained: bool = False) -> None:
        super().__init__()
        resnet = timm.create_model(backbone, pretrained=pretrained, in_chans=1, act_layer=nn.ReLU6)
        # ImageNet's activations have rare peaks 50 times their spread, which would leave INT8 few levels for the rest.
        # So every one is bounded, the two sides of each residual sum included.
        for block in [module for module in resnet.modules() if isinstance(module, BasicBlock)]:
            block.bn2 = nn.Sequential(block.bn2, nn.Hardtanh(-6, 6, inplace=True))
            if block.downsample:
                block.downsample.add_module("bound", nn.Hardtanh(-6, 6, inplace=True))
        # Layer 1 keeps its first block alone: the others would be much work, at the finest scale.
        fine = ("conv1", "bn1", "act1", "maxpool", "layer1.0", "layer2")
        self.fine = nn.Sequential(*map(resnet.get_submodule, fine))
        self.coarse = resnet.get_submodule("layer3")
        self.context = nn.Sequential(conv(256, 128, 1), nn.Upsample(scale_factor=2))
        self.merge = conv(128, 64)
        self.head = map_head(64)
        self.to(memory_format=torch.channels_last)

    def forward(self, contrast: Tensor) -> Tensor:
        fine = self.fine(contrast)
        merged = self.merge(fine + self.context(self.coarse(fine)))
        with torch.autocast(contrast.device.type, enabled=False):
            return self.head(merged.float())

    def for_layers(self) -> "Detector":
        """A copy that takes `Layers`, and starts with the same filters on each of them."""
        filters = functional.pad(self.get_parameter("fine.0.weight").detach(), (1, 1, 1, 1))
        folded = functional.pixel_unshuffle(filters, FOLD)
        broad = folded.sum(1, keepdim=True)
        stem = nn.Conv2d(FOLD**2 + 3, len(folded), 3, 1, 1, bias=False)
        stem.load_state_dict({"weight": torch.cat([folded, broad, broad, broad / 2], 1) / 3})
        return self.with_stem(stem)

    def with_stem(self, stem: nn.Conv2d) -> "Detector":
        """A copy in which `stem` takes the place of the first convolution and its pool."""
        copy = deepcopy(self)
        copy.fine[0], copy.fine[3] = stem, nn.Identity()
        return copy.to(memory_format=torch.channels_last)


def map_head(width: int) -> nn.Conv2d:
    """The last layer of a detector. It starts by seeing no nodule anywhere."""
    head = nn.Conv2d(width, 5, 1)
    nn.init.normal_(head.weight, std=0.01)
    head.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, 0]))
    return head


class InputCheck(nn.Module):
    """A thumbnail (n, 2, 96, 96) of brightness and local contrast to one logit for each of `CHECK_CLASSES`."""

    def __init__(self) -> None:
        super().__init__()
        widths = (2, 16, 32, 48, 64)
        halvings = [conv(inputs, outputs, stride=2) for inputs, outputs in pairwise(widths)]
        self.features = nn.Sequential(*halvings, conv(64, 64), conv(64, 64, stride=2))
        # Flattened, not pooled: where each part lies is what tells a whole chest from anything else.
        self.classes = nn.Sequential(nn.Flatten(), nn.Dropout(0.2), nn.Linear(64 * 9, len(CHECK_CLASSES)))

    def forward(self, thumbnails: Tensor) -> Tensor:
        return self.classes(self.features(thumbnails))


def thumbnail(films: Tensor, contrast: Tensor) -> Tensor:
    block = films.shape[-1] // THUMBNAIL
    small = functional.avg_pool2d(films, block)
    small = small - small.mean((2, 3), keepdim=True)
    small = small / ((small * small).mean((2, 3), keepdim=True) + 1e-10).sqrt()
    return torch.cat([small.clamp(-4, 4), functional.avg_pool2d(contrast, block)], 1)


class CxrNodule(nn.Module):
    """Films (n, 1, 288, 288) to `score` (n), `scores` (n, 20), `boxes` (n, 20, 4) as shares, and `check` (n, 5)."""

    calibration: Tensor

    def __init__(self, backbone: str = SMALL, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone = backbone
        self.contrast = LocalContrast(GRID)
        self.view = Layers()
        self.check = InputCheck()
        self.detector = Detector(backbone, pretrained).for_layers()
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))  # slope and intercept on the logit

    def forward(self, film: Tensor) -> dict[str, Tensor]:
        maps = self.detector(self.view(film))
        logits, shapes = pool_logits(maps[:, :1]), _blended(maps[:, :1], maps[:, 1:])
        scores, boxes = pick_peaks((logits * self.calibration[0] + self.calibration[1]).sigmoid(), shapes)
        check = self.check(thumbnail(film, self.contrast(film))).softmax(1)
        return {"score": scores[:, 0], "scores": scores, "boxes": boxes, "check": check}

    def layers(self, films: Tensor) -> Tensor:
        """The detector's input for training films, which are drawn at `SIZE`."""
        films = functional.interpolate(films, GRID, mode="bilinear", antialias=True)
        return self.view(films).contiguous(memory_format=torch.channels_last)


def pool_logits(logits: Tensor) -> Tensor:
    """Each 2 x 2 cells score their mean, so that it matters less where a nodule falls on the grid.

    The score goes to the strongest of them, which is the one that knows the box.
    """
    probabilities = logits.sigmoid()
    best_square = functional.max_pool2d(functional.avg_pool2d(functional.pad(probabilities, (1, 1, 1, 1)), 2, 1), 2, 1)
    pooled = (0.98 * best_square + 0.02 * probabilities).clamp(1e-6, 1 - 1e-6)
    return pooled.log() - (1 - pooled).log()


def _blended(logits: Tensor, shapes: Tensor) -> Tensor:
    """Each box as the mean of those around it, by their strength, so that a mark jumps less when two cells tie."""
    side = logits.shape[-1]
    origins = functional.pad(_cell_centres(side) / BOX_UNIT, (0, 0, 0, 2)).reshape(4, side, side)
    weights = logits.sigmoid() ** 2 + 1e-4
    sums = functional.avg_pool2d(torch.cat([weights, weights * (shapes + origins)], 1), 3, 1, 1)
    return sums[:, 1:] / sums[:, :1] - origins


def _cell_centres(side: int) -> Tensor:
    """(2, side * side): x and y in pixels."""
    return (torch.cartesian_prod(torch.arange(side), torch.arange(side)).flip(1).T + 0.5) * STRIDE


def pick_peaks(heat: Tensor, shapes: Tensor) -> tuple[Tensor, Tensor]:
    """The strongest local maxima and their boxes, one for each lesion. Unused places score 0."""
    side = heat.shape[-1]
    peaks = heat * (heat >= functional.max_pool2d(heat, 3, 1, 1))
    scores, cells = peaks.flatten(1).topk(CANDIDATES)
    centres = _take(shapes[:, :2].flatten(2) * BOX_UNIT + _cell_centres(side), cells)
    halves = _take(shapes[:, 2:].flatten(2), cells).clamp(-2, 3).exp() * (BOX_UNIT / 2)

    # Two peaks are one lesion when the centre of either lies in the other's box. The weaker one goes.
    apart = (centres[..., None] - centres[..., None, :]).abs() / torch.maximum(halves[..., None], halves[..., None, :])
    outranked = (apart.amax(1) < 1) * torch.ones(CANDIDATES, CANDIDATES).tril(-1)
    scores, kept = (scores * (1 - outranked.amax(2))).topk(MAX_FINDINGS)
    boxes = _take(torch.cat([centres - halves, centres + halves], 1), kept)
    return scores, (boxes.transpose(1, 2) / (side * STRIDE)).clamp(0, 1)


def _take(values: Tensor, places: Tensor) -> Tensor:
    return values.gather(2, places[:, None].expand(-1, values.shape[1], -1))
