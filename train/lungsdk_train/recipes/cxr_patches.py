"""Tell films with a nodule from those without, by a small CNN on selected patches."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lungsdk.core.errors import DataError
from lungsdk.datasets.films import Box, labelled_films
from lungsdk.datasets.labelled_set import LabelledCase, LabelledSet
from lungsdk.imaging.film import to_grid
from lungsdk.readers.film import read_film
from lungsdk.tasks.prepared.steps import View
from lungsdk.tasks.prepared.steps.patches import LABELS, SELECTIONS, Patches
from lungsdk_train import plots
from lungsdk_train.recipes import FOLDS, option
from lungsdk_train.systems.design import ALONE, Design, Example, Phase, Samples, each_view
from lungsdk_train.systems.fitting import Fitted
from lungsdk_train.systems.study import study
from lungsdk_train.systems.varying import mirrored
from lungsdk_train.trained import Trained
from lungsdk_train.trainer import Trainer

PATCHES_A_BOX = 32


@dataclass(frozen=True)
class Options:
    network: str = option("custom", "the paper's own, or a comparison", ("custom", "alexnet", "googlenet", "resnet34"))
    selection: str = option("t-test", "how patches are chosen; whole takes the film as one", (*SELECTIONS, "whole"))
    labels: str = option(
        "films",
        "boxes labels patches by boxes.csv, and a film by its strongest; the paper has films",
        ("films", "boxes"),
    )
    film_size: int = option(512, "the side that a film is resized to; the paper keeps 2048")
    patch_size: int = option(256, "a patch's side; patches overlap by half")
    epochs: int = option(12, "at most")
    folds: int = option(10, FOLDS)
    most_films: int = option(12000, "films to take of a larger set")


def train(data: Path, options: Options, trainer: Trainer) -> Trained:
    film, patch, custom = options.film_size, options.patch_size, options.network == "custom"
    if not 64 <= patch <= film <= 4096:
        raise DataError("--patch-size must be 64 or more, and no more than --film-size, which is 4096 at most.")
    step = Patches(film, film, "none") if options.selection == "whole" else Patches(film, patch, options.selection)
    design = Design(
        step=step,
        labels=LABELS,
        positive=LABELS[1:],
        body="PatchCnn" if custom else "Classic",
        settings={} if custom else {"name": options.network},
        phases=[Phase(options.epochs, 2e-3 if custom else 2e-4)],
        vary=mirrored,
        pictures=_kept_patches,
    )
    if options.labels == "boxes":
        design = replace(design, step=replace(step, pooling="strongest"), samples=partial(by_boxes, step, _boxes(data)))
    return study(design, data, trainer, options.folds, most_cases=options.most_films)


def _boxes(data: Path) -> dict[Path, list[Box]]:
    labelled = LabelledSet.read(data)
    if not labelled.boxes:
        raise DataError(f"--labels boxes needs a boxes.csv in {data}.")
    return {film.path: film.boxes for film in labelled_films(labelled, labelled.rows)}


def by_boxes(
    step: Patches,
    boxes: dict[Path, list[Box]],
    trials: dict[str, list[View]],
    case: LabelledCase,
    mask: np.ndarray | None,
) -> Samples:
    """A positive film gives only patches that hold a box's centre, since the rest of it may hold further nodules."""
    if case.label == LABELS[0]:
        return each_view(trials, case, mask)
    if not boxes[case.source]:
        return []
    film, side, rng = step.read(case.source).pixels, step.patch_size, np.random.default_rng(0)
    shares = to_grid(read_film(case.source), len(film)).from_film(np.array([box.corners for box in boxes[case.source]]))
    centres = np.repeat((shares[:, :2] + shares[:, 2:]) / 2 * len(film), PATCHES_A_BOX, 0)
    corners = (centres - side * rng.uniform(0.15, 0.85, centres.shape)).clip(0, len(film) - side).astype(int)
    return [(View({"input": film[None, y : y + side, x : x + side]}), case.label) for x, y in corners]


def _kept_patches(fitted: Fitted, examples: list[Example]) -> dict[str, Figure]:
    views = examples[0].trials[ALONE][:12]
    scored = [
        (f"{row[1]:.2f}", view.inputs["input"][0]) for view, row in zip(views, fitted.probabilities(views), strict=True)
    ]
    return {"The patches kept of one film, with their scores": plots.gallery(scored)}
