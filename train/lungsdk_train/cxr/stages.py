"""The stages that train a detector: a teacher on the labels, and the shipped network on the labels and its teachers."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from timm.models.convnext import ConvNeXtBlock
from timm.models.resnet import BasicBlock
from torch import Tensor, nn

from lungsdk_train.cxr.batches import Batches
from lungsdk_train.cxr.detection import Targets, detection_loss, distillation_loss
from lungsdk_train.cxr.looks import varied
from lungsdk_train.cxr.network import CxrNodule
from lungsdk_train.cxr.teachers import Teacher
from lungsdk_train.locator.muon import Muon
from lungsdk_train.loop import Stage, mixed_precision, training_device

TRUSTS_ITSELF_FROM = 0.15  # share of training after which a new detector's own marks mend the labels
TEACHER_STRENGTH = 0.6  # of the changes of look
TEACHER_WEIGHT = 1.0


@dataclass(frozen=True)
class Length:
    steps: int
    seconds: float


def teacher_stage(name: str, teacher: Teacher, batches: Batches, length: Length, learning_rate: float) -> Stage:
    def batch(rng: np.random.Generator) -> list[Tensor]:
        films, targets = batches(rng)
        return [varied(films, TEACHER_STRENGTH), *targets]

    def loss(maps: Tensor, *rest: Tensor) -> Tensor:
        *targets, progress = rest
        return detection_loss(maps, Targets(*targets), bool(progress >= TRUSTS_ITSELF_FROM))

    return Stage(f"teacher-{name}", teacher, batch, loss, length.steps, learning_rate, seconds=length.seconds)


def student_stage(
    student: CxrNodule,
    teachers: Sequence[Teacher | CxrNodule],
    batches: Batches,
    length: Length,
    learning_rate: float,
    is_new: bool,
) -> Stage:
    """The student sees degraded films, and its teachers, who are averaged with equal weight, see them intact."""

    @torch.no_grad()
    def batch(rng: np.random.Generator) -> list[Tensor]:
        films, targets = batches(rng)
        taught = [torch.stack([heat(teacher, films) for teacher in teachers]).mean(0)] if teachers else []
        return [student.layers(varied(films, 1)), *targets, *taught]

    def loss(maps: Tensor, *rest: Tensor) -> Tensor:
        *given, progress = rest
        targets, taught = Targets(*given[: len(Targets._fields)]), given[len(Targets._fields) :]
        own = detection_loss(maps, targets, not is_new or bool(progress >= TRUSTS_ITSELF_FROM))
        return own + TEACHER_WEIGHT * distillation_loss(maps, *taught) if taught else own

    return Stage(
        "distilled", student.detector, batch, loss, length.steps, learning_rate, optimiser=Muon, seconds=length.seconds
    )


def heat(teacher: Teacher | CxrNodule, films: Tensor) -> Tensor:
    """The probability of a nodule in each cell (n, 48, 48)."""
    network, inputs = (teacher.detector, teacher.layers(films)) if isinstance(teacher, CxrNodule) else (teacher, films)
    with mixed_precision(films.device):
        return network(inputs)[:, 0].sigmoid()


@contextmanager
def on_device(*networks: nn.Module) -> Iterator[None]:
    """On a GPU their blocks are compiled, which fuses the many small steps between convolutions."""
    device = training_device()
    can_compile = device.type == "cuda" and sys.platform == "linux"
    modules = [module for network in networks for module in network.to(device).modules()]
    blocks: list[Any] = [module for module in modules if can_compile and isinstance(module, BasicBlock | ConvNeXtBlock)]
    for block in blocks:
        block.forward = torch.compile(block.forward, dynamic=False)
    try:
        with torch.backends.cudnn.flags(True, benchmark=True), torch._dynamo.config.patch(recompile_limit=64):
            yield
    finally:
        for block in blocks:
            del block.forward
        for network in networks:
            network.cpu()
