"""The papers' networks. Pictures come in as 0 to 255, and every body gives logits, or features for a head."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import timm
import torch
import torchvision
from torch import Tensor, nn

from lungsdk.core.errors import DataError
from lungsdk.tasks.prepared.steps import View

# For each backbone: timm's name, and its top layers, which are the ones that are fine-tuned.
BACKBONES = {
    "resnet50": ("resnet50.a1_in1k", ("layer4",)),
    "vgg16": ("vgg16.tv_in1k", ("features.24", "features.26", "features.28")),
    "vgg19": ("vgg19.tv_in1k", ("features.28", "features.30", "features.32", "features.34")),
    "densenet121": (
        "densenet121.ra_in1k",
        ("features.denseblock3", "features.transition3", "features.denseblock4", "features.norm5"),
    ),
    "densenet169": (
        "densenet169.tv_in1k",
        ("features.denseblock3", "features.transition3", "features.denseblock4", "features.norm5"),
    ),
    "resnet152v2": ("resnetv2_152", ("stages.3", "norm")),
}


class Body(nn.Module):
    def start(self, weights: str, views: list[View]) -> None:
        """Set what is not learnt by steps, from published `weights` or from the fold's own training `views`."""

    def learn(self, layers: str) -> None:
        """Choose which layers the next phase trains."""

    def explained(self, *inputs: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The output, and any further outputs of the graph that show its reasons."""
        return self(*inputs), {}


class Classifying(nn.Module):
    """A body's `classes` and `score`. Without `flagging`, its `values`, for a head."""

    flagging: Tensor | None

    def __init__(self, body: str, settings: dict[str, Any], flagging: list[bool] | None) -> None:
        super().__init__()
        self.body = BODIES[body](len(flagging or ()), **settings).to(memory_format=torch.channels_last)
        self.register_buffer("flagging", torch.tensor(flagging).float() if flagging else None, persistent=False)

    def forward(self, input: Tensor, mask: Tensor | None = None) -> dict[str, Tensor]:
        values, more = self.body.explained(input) if mask is None else self.body.explained(input, mask)
        if self.flagging is None:
            return {"values": values}
        classes = values.softmax(1)
        return {"classes": classes, "score": (classes * self.flagging).sum(1), **more}


def _scaled(picture: Tensor) -> Tensor:
    return (picture / 127.5 - 1).contiguous(memory_format=torch.channels_last)


def _dense(*widths: int, dropout: float) -> list[nn.Module]:
    return [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU(), nn.Dropout(dropout))]


def _four_stages(side: int) -> nn.Sequential:
    """Convolution, ReLU, max pool and dropout, four times, then 128 features."""
    stride, layers = 2 if side >= 512 else 1, list[nn.Module]()
    for inputs, outputs in pairwise((1, 8, 16, 32, 32)):
        convolution = nn.Conv2d(inputs, outputs, 3, stride if inputs == 1 else 1, 1)
        nn.init.kaiming_normal_(convolution.weight)
        layers += [convolution, nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Dropout2d(0.1)]
    return nn.Sequential(*layers, nn.Flatten(), *_dense(32 * (side // stride // 16) ** 2, 128, dropout=0.3))


class DualBranch(Body):
    """DbMCA with both sides, and its baselines with one. The only input of `dnn-mask` is the mask."""

    def __init__(self, classes: int, cnn_side: int = 0, mask_side: int = 0) -> None:
        super().__init__()
        self.cnn, width = _four_stages(cnn_side) if cnn_side else None, 128 * bool(cnn_side)
        self.dnn = nn.Sequential(nn.Flatten(), *_dense(mask_side**2, 512, 512, dropout=0.3)) if mask_side else None
        self.joined = nn.Sequential(*_dense(width + 512 * bool(mask_side), 128, dropout=0.3), nn.Linear(128, classes))

    def forward(self, input: Tensor, mask: Tensor | None = None) -> Tensor:
        sides = [self.cnn((input / 255).contiguous(memory_format=torch.channels_last))] if self.cnn else []
        sides += [self.dnn((input if mask is None else mask) / 32)] if self.dnn else []
        return self.joined(torch.cat(sides, 1))


class PatchCnn(Body):
    """Five blocks of 2 x 2 convolution, ReLU, batch norm and dropout. The last two blocks' pooled maps are fused."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(inputs, outputs, 2, 2), nn.ReLU(), nn.BatchNorm2d(outputs), nn.Dropout2d(0.5))
            for inputs, outputs in pairwise((1, 16, 32, 64, 128, 128))
        )
        self.dense = nn.Sequential(*_dense(256, 64, dropout=0), nn.Linear(64, classes))

    def forward(self, input: Tensor) -> Tensor:
        maps = [_scaled(input)]
        for block in self.blocks:
            maps.append(block(maps[-1]))
        return self.dense(torch.cat([each.mean((2, 3)) for each in maps[-2:]], 1))


class SubtypeCnn(Body):
    """Three blocks of convolution, max pool and batch norm, then dense layers with dropout."""

    def __init__(self, classes: int, side: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise((3, 16, 32, 32)):
            convolution = nn.Conv2d(inputs, outputs, 3, 2 if inputs == 3 else 1, 1)
            layers += [convolution, nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.BatchNorm2d(outputs)]
        self.features = nn.Sequential(*layers)
        self.hidden, self.dropout, self.last = (
            nn.Linear(32 * (side // 16) ** 2, 128),
            nn.Dropout(0.5),
            nn.Linear(128, classes),
        )

    def forward(self, input: Tensor) -> Tensor:
        return self.last(self.dropout(self.hidden(self.features(_scaled(input)).flatten(1)).relu()))

    def explained(self, *inputs: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Logits, and Grad-CAM of the first choice from 0 to 1. The gradient is written out, so any engine gives it."""
        maps = self.features(_scaled(*inputs))
        hidden = self.hidden(maps.flatten(1))
        logits = self.last(hidden.relu())
        chosen = (logits >= logits.amax(1, keepdim=True)).float()
        mean_slopes = self.hidden.weight.reshape(len(self.hidden.weight), maps.shape[1], -1).mean(2)
        weights = ((chosen @ self.last.weight) * (hidden > 0)) @ mean_slopes
        heat = (maps * weights[..., None, None]).sum(1).relu()
        return logits, {"heat": heat / (heat.amax((1, 2), keepdim=True) + 1e-12)}


class CropCnn(Body):
    """Three blocks of two convolutions with batch norm, then max pool and dropout."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise((1, 16, 32, 64)):
            for width in (inputs, outputs):
                layers += [nn.Conv2d(width, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
            layers += [nn.MaxPool2d(2), nn.Dropout2d(0.1)]
        self.layers = nn.Sequential(*layers, nn.Flatten(), *_dense(64 * 8 * 8, 64, dropout=0.5), nn.Linear(64, 1))

    def forward(self, input: Tensor) -> Tensor:
        return _as_pair(self.layers((input / 255).contiguous(memory_format=torch.channels_last)))


def _as_pair(logit: Tensor) -> Tensor:
    """Two logits whose softmax is this one's sigmoid."""
    return torch.cat([-logit, logit], 1) / 2


class Backbone(Body):
    """An ImageNet network's pooled features. With `classes`, then dense, dropout and a sigmoid."""

    def __init__(self, classes: int, name: str) -> None:
        super().__init__()
        self.name, self.top = BACKBONES[name]
        self.backbone = self._made(pretrained=False)
        width = self.backbone.num_features
        self.head = (
            nn.Sequential(nn.BatchNorm1d(width), *_dense(width, 128, dropout=0.3), nn.Linear(128, 1))
            if classes
            else None
        )

    def start(self, weights: str, views: list[View]) -> None:
        if weights != "none":
            source = {} if weights == "imagenet" else {"pretrained_cfg_overlay": {"file": weights}}
            try:
                self.backbone.load_state_dict(self._made(pretrained=True, **source).state_dict())
            except Exception as error:  # the hub's client, the file's reader and timm each have their own
                raise DataError(
                    f"The weights of {self.name} cannot be had ({str(error).splitlines()[0][:100]}). "
                    "Give --weights FILE, or --weights none."
                ) from error

    def learn(self, layers: str) -> None:
        for name, parameter in self.backbone.named_parameters():
            parameter.requires_grad = layers == "everything" or (layers == "top" and name.startswith(self.top))

    def train(self, mode: bool = True) -> "Backbone":
        """A frozen layer keeps its statistics too."""
        super().train(mode)
        for module in self.backbone.modules():
            if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
                module.eval()
        return self

    def forward(self, input: Tensor) -> Tensor:
        pictures = ((input / 255 - 0.45) / 0.225).repeat(1, 3, 1, 1).contiguous(memory_format=torch.channels_last)
        features = self.backbone.forward_features(pictures).mean((2, 3))
        return features if self.head is None else _as_pair(self.head(features.float()))

    def _made(self, **options: Any) -> Any:
        made: Any = timm.create_model(self.name, num_classes=0, **options)
        made.pre_logits = nn.Identity()  # VGG's dense layers are 120 million weights that nothing here uses
        return made


class Classic(Body):
    """One of torchvision's networks, from random weights."""

    def __init__(self, classes: int, name: str) -> None:
        super().__init__()
        options = {"aux_logits": False, "init_weights": True} if name == "googlenet" else {}
        self.network = torchvision.models.get_model(name, num_classes=classes, **options)

    def forward(self, input: Tensor) -> Tensor:
        return self.network(_scaled(input.repeat(1, 3, 1, 1)))


class Ann(Body):
    """Standardised features through two ReLU layers."""

    mean: Tensor
    spread: Tensor

    def __init__(self, classes: int, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.layers = nn.Sequential(*_dense(features, 64, 32, dropout=0), nn.Linear(32, classes))

    def start(self, weights: str, views: list[View]) -> None:
        rows = torch.from_numpy(np.array([view.inputs["input"] for view in views]))
        self.mean, self.spread = rows.mean(0), torch.where(rows.std(0) > 0, rows.std(0), 1)

    def forward(self, input: Tensor) -> Tensor:
        return self.layers((input - self.mean) / self.spread)


class Flat(Body):
    """The input itself, for a head. A picture is averaged over blocks first."""

    def __init__(self, classes: int, block: int = 0) -> None:
        super().__init__()
        self.block = block

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.avg_pool2d(input, self.block).flatten(1) / 255 if self.block else input.clone()


BODIES: dict[str, Callable[..., Body]] = {
    body.__name__: body for body in (Ann, Backbone, Classic, CropCnn, DualBranch, Flat, PatchCnn, SubtypeCnn)
}
