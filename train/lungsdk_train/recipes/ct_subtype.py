"""Name the kind of lung cancer on a CT slice, with Grad-CAM."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from lungsdk.core.errors import DataError
from lungsdk.tasks.prepared.steps.subtype import NO_FINDING, SmallSlice
from lungsdk.writers.pictures import with_heat
from lungsdk_train import plots
from lungsdk_train.recipes import FOLDS, option
from lungsdk_train.splitting import in_turn
from lungsdk_train.systems.design import Design, Example, Phase, labels_in
from lungsdk_train.systems.fitting import Fitted
from lungsdk_train.systems.study import study
from lungsdk_train.systems.varying import warped
from lungsdk_train.trained import Trained
from lungsdk_train.trainer import Trainer


@dataclass(frozen=True)
class Options:
    epochs: int = option(20, "at most")
    folds: int = option(5, FOLDS)


def train(data: Path, options: Options, trainer: Trainer) -> Trained:
    step = SmallSlice()
    rows = step.labelled_set(data).rows
    labels = labels_in(rows, list(map(step.label, rows)))
    if NO_FINDING not in labels:
        raise DataError(f"{data} needs slices labelled normal, since a slice is flagged for any other label.")
    design = Design(
        step=step,
        labels=labels,
        positive=[label for label in labels if label != NO_FINDING],
        body="SubtypeCnn",
        settings={"side": step.side},
        phases=[Phase(options.epochs, 1e-3, patience=7)],  # batch norm needs four epochs to settle
        vary=partial(warped, degrees=10, zoom=0.1, shift=0.05),
        pictures=_grad_cam,
    )
    return study(design, data, trainer, options.folds, also_at_random=True)


def _grad_cam(fitted: Fitted, examples: list[Example]) -> dict[str, Figure]:
    samples = [examples[index].samples[0] for index in in_turn([each.label for each in examples], 8)]
    views, pictures = [view for view, _ in samples], []
    for (view, label), heat, row in zip(
        samples, fitted.outputs(views, "heat"), fitted.probabilities(views), strict=True
    ):
        overlay = with_heat(Image.fromarray(view.inputs["input"][0]), heat)
        pictures.append((f"{label}\nfirst choice: {fitted.design.labels[row.argmax()]}", np.asarray(overlay)))
    return {"Grad-CAM on held-out slices": plots.gallery(pictures)}
