"""Rate a CT slice's nodules from 0 to 5, from the slice and a mask (DbMCA)."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lungsdk.bundle.manifest import Cascade
from lungsdk.core.errors import DataError
from lungsdk.datasets.labelled_set import LabelledCase
from lungsdk.evaluation.classes import WITH_MASK, Answers
from lungsdk.tasks.prepared.steps import View
from lungsdk.tasks.prepared.steps.candidates import LEVELS, SIDE, Candidates, WholeSlice
from lungsdk_train import plots
from lungsdk_train.recipes import FOLDS, option
from lungsdk_train.systems.design import ALONE, Design, Example, Phase, Samples
from lungsdk_train.systems.fitting import THRESHOLD, Fitted
from lungsdk_train.systems.heads import linear_svm
from lungsdk_train.systems.study import study
from lungsdk_train.systems.varying import mirrored
from lungsdk_train.trained import Trained
from lungsdk_train.trainer import Trainer

NETWORKS = ("dbmca", "cnn-image", "cnn-mask", "dnn-mask", "svm-image", "svm-mask")
MISSES = 3  # of a slice's candidates, taken as level 0


@dataclass(frozen=True)
class Options:
    network: str = option("dbmca", "the paper's model, or a baseline", NETWORKS)
    cascade: bool = option(True, "with dbmca, let the image CNN answer alone where it is sure and the risk is low")
    mask_size: int = option(64, "the side that a mask is pooled to; the paper keeps 512")
    epochs: int = option(15, "at most")
    folds: int = option(5, FOLDS)


def train(data: Path, options: Options, trainer: Trainer) -> Trained:
    side, phases = options.mask_size, [Phase(options.epochs, 1e-3)]
    if not 16 <= side <= SIDE:
        raise DataError(f"--mask-size must lie between 16 and {SIDE}.")
    image = Design(
        step=WholeSlice(),
        labels=LEVELS,
        positive=LEVELS[4:],
        body="DualBranch",
        settings={"cnn_side": SIDE},
        phases=phases,
        vary=mirrored,
    )
    mask = replace(image, step=Candidates(side, with_image=False), samples=candidate_samples)
    both = replace(mask, step=Candidates(side), settings={"cnn_side": SIDE, "mask_side": side}, pictures=_candidates)
    svm: dict[str, Any] = {"head": linear_svm, "balanced": True, "phases": ()}
    designs = {
        "dbmca": replace(both, first=image, cascade=Cascade(confidence=0.6, risk=0.2)) if options.cascade else both,
        "cnn-image": image,
        "cnn-mask": replace(mask, settings={"cnn_side": side}),
        "dnn-mask": replace(mask, settings={"mask_side": side}),
        "svm-image": replace(image, labels=LEVELS[1:], body="Flat", settings={"block": 16}, **svm),
        "svm-mask": replace(mask, body="Flat", settings={"block": 1}, **svm),
    }
    return study(designs[options.network], data, trainer, options.folds)


def candidate_samples(trials: dict[str, list[View]], case: LabelledCase, mask: np.ndarray | None) -> Samples:
    """The readers' mask and a candidate on it have the slice's level. Candidates clear of it have level 0."""
    if mask is None and case.label != LEVELS[0]:
        raise DataError("Every slice above level 0 needs a mask, in a column `mask` of the manifest.")
    hits, misses = [*trials.get(WITH_MASK, [])], []
    for view in trials.get(ALONE, []):
        (x, y), (x0, y0, x1, y1) = view.region["centroid"], view.region["box"]
        if mask is None or not mask[y0:y1, x0:x1].any():
            misses.append(view)
        elif mask[int(y), int(x)]:
            hits.append(view)
    some_misses = misses[:: max(1, len(misses) // MISSES)]
    return [(view, case.label) for view in hits] + [(view, LEVELS[0]) for view in some_misses]


def _candidates(fitted: Fitted, examples: list[Example]) -> dict[str, Figure]:
    """Each slice has a nodule, so level 0 is met only among single masks."""
    samples = [sample for example in examples for sample in example.samples]
    truth = np.array([LEVELS.index(label) for _, label in samples])
    patients = np.array([example.group for example in examples for _ in example.samples])
    probabilities = fitted.probabilities([view for view, _ in samples])
    answers = Answers(truth, probabilities, patients, [{}] * len(truth), fitted.flagging, THRESHOLD)
    title = (
        f"Held-out masks one by one: {(probabilities.argmax(1) == truth).mean():.1%} of {len(truth)} get their level"
    )
    return {title: plots.performance(answers, list(LEVELS))}
