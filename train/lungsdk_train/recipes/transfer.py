"""Tell benign from malignant nodules by a small CNN or a fine-tuned ImageNet network."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from lungsdk.datasets.crops import LABELS
from lungsdk.tasks.prepared.steps.crops import MaskedCrop
from lungsdk_train.recipes import FOLDS, WEIGHTS, option
from lungsdk_train.systems.design import Design, Phase
from lungsdk_train.systems.study import study
from lungsdk_train.systems.varying import warped
from lungsdk_train.trained import Trained
from lungsdk_train.trainer import Trainer

NETWORKS = ("cnn", "vgg16", "vgg19", "densenet121", "densenet169", "resnet152v2")


@dataclass(frozen=True)
class Options:
    network: str = option("cnn", "the paper's own, or an ImageNet network", NETWORKS)
    weights: str = option("imagenet", WEIGHTS)
    epochs: int = option(50, "at most; an ImageNet network's head first has a quarter as many to itself")
    folds: int = option(1, FOLDS)


def train(data: Path, options: Options, trainer: Trainer) -> Trained:
    design = Design(
        step=MaskedCrop(),
        labels=LABELS,
        positive=LABELS[1:],
        body="CropCnn",
        phases=[Phase(options.epochs, 1e-3, optimiser=torch.optim.RMSprop, patience=15)],
        vary=partial(warped, degrees=180, zoom=0.05, shift=0.03),
    )
    if options.network != "cnn":
        tuning = [Phase(max(1, options.epochs // 4), 1e-3, "head"), Phase(options.epochs, 1e-4, "top")]
        # Random layers are of no use frozen.
        phases = [Phase(options.epochs, 1e-4)] if options.weights == "none" else tuning
        design = replace(
            design, body="Backbone", settings={"name": options.network}, weights=options.weights, phases=phases
        )
    return study(design, data, trainer, options.folds)
