"""Detectors that are too slow to ship, and whose heat maps teach those that are."""

from dataclasses import dataclass
from typing import Any

import timm
import torch
from timm.layers import DropPath
from timm.models.convnext import ConvNeXtBlock
from torch import Tensor, nn
from torch.nn import functional

from lungsdk_train.cxr.contrast import BLOCKS, LocalContrast, brightness
from lungsdk_train.cxr.network import map_head
from lungsdk_train.layers import conv

WIDTH = 128
DROP_PATH = 0.1
HEAD_GAIN = 3  # pretrained weights need a low learning rate, at which a new head would lag


@dataclass(frozen=True)
class Backbone:
    name: str
    learning_rate: float
    layers: tuple[int, int]  # whose features give the detail, and the context


BACKBONES = {
    "resnet18": Backbone("resnet18.a1_in1k", 1e-3, (2, 3)),
    "convnext": Backbone("convnext_tiny.in12k_ft_in1k", 3e-4, (1, 2)),
}


class Teacher(nn.Module):
    """Films (n, 1, 384, 384) to a `Detector`'s maps."""

    def __init__(self, backbone: Backbone, pretrained: bool) -> None:
        super().__init__()
        self.contrast = LocalContrast()
        self.features = timm.create_model(backbone.name, pretrained, features_only=True, out_indices=backbone.layers)
        # With one rate for all, a stage's blocks share one compiled graph.
        for block in [module for module in self.features.modules() if isinstance(module, ConvNeXtBlock)]:
            block.drop_path = DropPath(DROP_PATH)
        levels: Any = self.features.feature_info
        self.laterals = nn.ModuleList(conv(width, WIDTH, 1) for width in levels.channels())
        self.merge = nn.Sequential(conv(WIDTH, WIDTH), conv(WIDTH, WIDTH // 2))
        self.head = map_head(WIDTH // 2)
        self.to(memory_format=torch.channels_last)

    def forward(self, films: Tensor) -> Tensor:
        features = self.features(self._coloured(films))
        levels = [lateral(each) for lateral, each in zip(self.laterals, features, strict=True)]
        detail, context = (functional.interpolate(level, BLOCKS, mode="bilinear") for level in levels)
        merged = self.merge(detail + context)
        with torch.autocast(films.device.type, enabled=False):
            return self.head(merged.float() * HEAD_GAIN)

    def _coloured(self, films: Tensor) -> Tensor:
        """Mostly local contrast, with brightness as a tint."""
        with torch.autocast(films.device.type, enabled=False):
            contrast, tint = self.contrast(films), brightness(films).clamp(-3, 3)
            colours = torch.cat([contrast + 0.6 * tint, contrast + 0.3 * tint, contrast], 1)
        return colours.contiguous(memory_format=torch.channels_last)
