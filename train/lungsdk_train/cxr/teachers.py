"""Detectors that are too slow to ship, and whose heat maps teach those that are."""

from dataclasses import dataclass

import timm
import torch
from timm.layers import DropPath
from torch import Tensor, nn
from torch.nn import functional

from lungsdk_train.cxr.contrast import BLOCKS, LocalContrast, brightness
from lungsdk_train.cxr.network import map_head
from lungsdk_train.layers import conv

WIDTH = 128
DROP_PATH = 0.1
HEAD_GAIN = 3  # pretrained weights need a low learning rate, at which a new head would lag
TOKENS = 32  # a side, for a transformer


@dataclass(frozen=True)
class Backbone:
    name: str
    learning_rate: float
    layers: tuple[int, int]  # whose features give the detail, and the context


BACKBONES = {
    "resnet18": Backbone("resnet18.a1_in1k", 1e-3, (2, 3)),
    "convnext": Backbone("convnext_tiny.in12k_ft_in1k", 3e-4, (1, 2)),
    "dinov2": Backbone("vit_small_patch14_dinov2.lvd142m", 6e-5, (3, 11)),
}


class Teacher(nn.Module):
    """Films (n, 1, 384, 384) to a `Detector`'s maps."""

    def __init__(self, backbone: Backbone, pretrained: bool) -> None:
        super().__init__()
        self.contrast, is_transformer = LocalContrast(), backbone.name.startswith("vit")
        self.side = 14 * TOKENS if is_transformer else None
        shape = {"img_size": self.side} if is_transformer else {}
        self.features = timm.create_model(
            backbone.name, pretrained, features_only=True, out_indices=backbone.layers, **shape
        )
        for block in [module for module in self.features.modules() if hasattr(module, "mlp")]:
            for name in {"drop_path", "drop_path1", "drop_path2"} & set(dict(block.named_children())):
                setattr(block, name, DropPath(DROP_PATH))
        self.laterals = nn.ModuleList(conv(width, WIDTH, 1) for width in self.features.feature_info.channels())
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
            if self.side:
                colours = functional.interpolate(colours, self.side, mode="bilinear")
        return colours.contiguous(memory_format=torch.channels_last)
