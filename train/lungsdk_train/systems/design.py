"""What a recipe declares, and the examples that it learns from."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from matplotlib.figure import Figure
from tqdm import tqdm

from lungsdk.bundle.manifest import Cascade
from lungsdk.core.errors import DataError, Refusal
from lungsdk.datasets.labelled_set import LabelledCase
from lungsdk.evaluation.classes import WITH_MASK
from lungsdk.readers.plane import Picture, read_mask
from lungsdk.tables import Row
from lungsdk.tasks.prepared.steps import Step, View
from lungsdk_runtimes import Tensors
from lungsdk_train.splitting import thumbnail

if TYPE_CHECKING:
    from lungsdk_train.systems.fitting import Fitted

ALONE = ""  # the trial in which the model gets the picture and nothing else
Samples = list[tuple[View, str]]
Folds = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Example:
    label: str
    likeness: np.ndarray  # what duplicates are found by
    sizes: dict[str, float]
    trials: dict[str, list[View]]  # the views under each way of asking
    samples: Samples
    first: "Example | None" = None  # as a cascade's first model sees it
    group: int = 0  # its patient's, shared with any duplicate


@dataclass(frozen=True)
class Phase:
    """A stretch of a network's training. `learning` tells the body's `learn` which layers are trained."""

    epochs: int
    learning_rate: float
    learning: str = "everything"
    optimiser: Callable[..., torch.optim.Optimizer] = torch.optim.AdamW
    patience: int = 4


def each_view(trials: dict[str, list[View]], case: LabelledCase, mask: np.ndarray | None) -> Samples:
    return [(view, case.label) for view in trials.get(WITH_MASK) or trials[ALONE]]


@dataclass(frozen=True, kw_only=True)
class Design:
    """`body` names a network in `networks.BODIES`. With a `head`, which makes an estimator, the body only feeds it."""

    step: Step
    labels: Sequence[str]
    positive: Sequence[str]
    body: str
    settings: dict[str, Any] = field(default_factory=dict)
    weights: str = "none"  # or "imagenet", or a file
    phases: Sequence[Phase] = ()
    vary: Callable[[Tensors, np.random.Generator], Tensors] = lambda inputs, rng: inputs
    head: Callable[[Folds, int], Any] | None = None  # from folds by patient, for calibration, and a seed
    balanced: bool = False  # whether a head's labels weigh the same, as a network's always do
    samples: Callable[[dict[str, list[View]], LabelledCase, np.ndarray | None], Samples] = each_view
    likeness: Callable[[np.ndarray], np.ndarray] = thumbnail
    first: "Design | None" = None
    cascade: Cascade | None = None
    pictures: Callable[["Fitted", list[Example]], dict[str, Figure]] = lambda fitted, examples: {}


def labels_in(rows: list[Row], labels: list[str]) -> list[str]:
    """The labels that the data itself defines. One that occurs once is taken for a slip."""
    counts = Counter(labels)
    for row, label in zip(rows, labels, strict=True):
        if counts[label] == 1:
            raise row.fault("label", f"is {label!r}, which no other case has")
    return sorted(counts)


def prepare(design: Design, rows: list[Row], cases: list[LabelledCase | None]) -> list[Example | None]:
    """Through the SDK's own host step. None for a case that is left out, or that the step refuses."""
    examples: list[Example | None] = []
    refused = Counter[str]()
    for row, case in zip(tqdm(rows, "reading cases", mininterval=5), cases, strict=True):
        try:
            if case and case.label not in design.labels:
                raise row.fault("label", f"must be one of {', '.join(design.labels)}")
            examples.append(_example(design, design.step.read(case.source), case) if case else None)
        except Refusal as refusal:
            if refusal.status == "error":
                raise DataError(refusal.cause if refusal.code == "invalid_row" else f"{row}: {refusal}") from refusal
            examples.append(None)
            refused[refusal.message] += 1
    for message, count in refused.most_common():
        print(f"Left out {count}: {message}", file=sys.stderr)
    return examples


def _example(design: Design, picture: Picture, case: LabelledCase) -> Example:
    mask = read_mask(case.mask, picture.pixels.shape) if case.mask else None
    trials = {} if mask is None else {WITH_MASK: design.step.views(picture, mask)}
    try:
        trials[ALONE] = design.step.views(picture, None)
    except Refusal:
        if not trials:
            raise
    first = _example(design.first, picture, case) if design.first else None
    samples = design.samples(trials, case, mask)
    return Example(case.label, design.likeness(picture.pixels), case.sizes, trials, samples, first)
