"""Fit one design to one fold, and answer cases with it as the SDK will."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lungsdk.core.errors import DataError
from lungsdk.tasks.prepared import answers_alone
from lungsdk.tasks.prepared.steps import View
from lungsdk_runtimes import Tensors
from lungsdk_train.loop import Stage, Watch, mixed_precision
from lungsdk_train.splitting import folds
from lungsdk_train.systems.design import ALONE, Design, Example, Phase, Samples
from lungsdk_train.systems.networks import Classifying
from lungsdk_train.trainer import Trainer

BATCH = 32
THRESHOLD = 0.5
MOST_WATCHED = 400
CALIBRATION_FOLDS = 3


@dataclass(frozen=True)
class Fitted:
    design: Design
    network: Classifying
    head: Any = None
    first: "Fitted | None" = None

    @property
    def flagging(self) -> np.ndarray:
        return np.isin(self.design.labels, self.design.positive)

    @torch.no_grad()
    def outputs(self, views: list[View], name: str) -> np.ndarray:
        return np.concatenate([self.network(*batch)[name].numpy() for batch in _batches(views)])

    def probabilities(self, views: list[View]) -> np.ndarray:
        if self.head is None:
            return self.outputs(views, "classes")
        return self.head.predict_proba(self.outputs(views, "values"))

    def answers(self, examples: list[Example], trial: str) -> tuple[np.ndarray, np.ndarray]:
        """Each case's probabilities, and whether a cascade's first model gave them alone."""
        views = [example.trials[trial] for example in examples]
        probabilities = np.split(
            self.probabilities([view for own in views for view in own]), np.cumsum(list(map(len, views)))[:-1]
        )
        answers, alone = np.array(list(map(self.design.step.answer, probabilities))), np.zeros(len(examples), bool)
        if self.first and self.design.cascade:
            first, _ = self.first.answers(firsts(examples), ALONE)
            alone[:] = [answers_alone(row.max(), row @ self.flagging, THRESHOLD, self.design.cascade) for row in first]
            answers[alone] = first[alone]
        return answers, alone


def firsts(examples: list[Example]) -> list[Example]:
    return [replace(example.first, group=example.group) for example in examples if example.first]


def fit(design: Design, fitting: list[Example], watched: list[Example], trainer: Trainer, name: str) -> Fitted:
    """Everything that is fitted sees `fitting` only. `watched` says when a network stops."""
    torch.manual_seed(trainer.seed)
    network = Classifying(**arguments(design)).eval()
    network.body.start(design.weights, [view for example in fitting for view, _ in example.samples])
    first = None
    if design.first:
        first = fit(design.first, firsts(fitting), firsts(watched), trainer, f"{name}, first model")
    if design.head:
        return Fitted(design, network, _fit_head(Fitted(design, network), fitting, trainer.seed), first)
    for phase in design.phases:
        network.body.learn(phase.learning)
        title = name if len(design.phases) == 1 else f"{name}, {phase.learning}"
        trainer.fit(_stage(title, design, network, phase, fitting, watched))
    return Fitted(design, network, None, first)


def arguments(design: Design) -> dict[str, Any]:
    flagging = None if design.head else [label in design.positive for label in design.labels]
    return {"body": design.body, "settings": design.settings, "flagging": flagging}


def _fit_head(fitted: Fitted, fitting: list[Example], seed: int) -> Any:
    design = fitted.design
    views, labels, groups = zip(*((*sample, each.group) for each in fitting for sample in each.samples), strict=True)
    everything = np.arange(len(views))
    inner = [
        (np.setdiff1d(everything, fold), fold)
        for fold in folds(everything, labels, np.array(groups), CALIBRATION_FOLDS, seed)
    ]
    for inside, _ in inner:
        if missing := set(design.labels) - {labels[index] for index in inside}:
            raise DataError(f"Too few patients have the label {min(missing)}.")
    assert design.head
    weights = (
        {"sample_weight": _balancing(list(zip(views, labels, strict=True))) * len(views)} if design.balanced else {}
    )
    values = fitted.outputs(list(views), "values")
    return design.head(inner, seed).fit(values, list(map(design.labels.index, labels)), **weights)


def _stage(
    name: str, design: Design, network: Classifying, phase: Phase, fitting: list[Example], watched: list[Example]
) -> Stage:
    samples = [sample for example in fitting for sample in example.samples]
    held_out = [sample for example in watched for sample in example.samples]
    held_out = [held_out[index] for index in np.random.default_rng(0).permutation(len(held_out))[:MOST_WATCHED]]
    odds, epoch = _balancing(samples), math.ceil(len(fitting) / BATCH)

    def batch(rng: np.random.Generator) -> list[np.ndarray]:
        drawn = [samples[index] for index in rng.choice(len(samples), BATCH, p=odds)]
        inputs = _joined([design.vary(view.batch(), rng) for view, _ in drawn])
        return [*inputs.values(), np.array([design.labels.index(label) for _, label in drawn])]

    return Stage(
        name,
        network.body,
        batch,
        lambda logits, labels, progress: functional.cross_entropy(logits, labels),
        phase.epochs * epoch,
        phase.learning_rate,
        weight_decay=0.05 if phase.optimiser is torch.optim.AdamW else 0,
        inputs=len(samples[0][0].inputs),
        optimiser=phase.optimiser,
        watch=Watch(partial(_held_out_loss, design, held_out), epoch, phase.patience),
    )


def _held_out_loss(design: Design, samples: Samples, body: nn.Module) -> float:
    device = next(body.parameters()).device
    with mixed_precision(device):
        logits = [body(*(each.to(device) for each in batch)) for batch in _batches([view for view, _ in samples])]
    labels = torch.tensor([design.labels.index(label) for _, label in samples])
    return float(
        functional.cross_entropy(torch.cat(logits).float().cpu(), labels, reduction="none").numpy()
        @ _balancing(samples)
    )


def _balancing(samples: Samples) -> np.ndarray:
    """Weights that give each label the same share, or a rare one would never be flagged."""
    counts = Counter(label for _, label in samples)
    return np.array([1 / counts[label] / len(counts) for _, label in samples])


def _batches(views: list[View]) -> Iterator[list[Tensor]]:
    for start in range(0, len(views), BATCH):
        yield list(map(torch.from_numpy, stacked(views[start : start + BATCH]).values()))


def stacked(views: list[View]) -> Tensors:
    return _joined([view.batch() for view in views])


def _joined(cases: list[Tensors]) -> Tensors:
    return {name: np.concatenate([case[name] for case in cases]) for name in cases[0]}
