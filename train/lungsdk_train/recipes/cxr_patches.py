"""Tell films with a nodule from those without, by a small CNN on selected patches."""

from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from lungsdk.core.errors import DataError
from lungsdk.tasks.prepared.steps.patches import LABELS, SELECTIONS, Patches
from lungsdk_train import plots
from lungsdk_train.recipes import FOLDS, option
from lungsdk_train.systems.design import Design, Example, Phase
from lungsdk_train.systems.fitting import Fitted
from lungsdk_train.systems.study import study
from lungsdk_train.systems.varying import mirrored
from lungsdk_train.trained import Trained
from lungsdk_train.trainer import Trainer


@dataclass(frozen=True)
class Options:
    network: str = option("custom", "the paper's own, or a comparison", ("custom", "alexnet", "googlenet", "resnet34"))
    selection: str = option("t-test", "how patches are chosen; whole takes the film as one", (*SELECTIONS, "whole"))
    film_size: int = option(512, "the side that a film is resized to; the paper keeps 2048")
    patch_size: int = option(256, "a patch's side; patches overlap by half")
    epochs: int = option(12, "at most")
    folds: int = option(10, FOLDS)
    most_films: int = option(12000, "films to take of a larger set")


def train(data: Path, options: Options, trainer: Trainer) -> Trained:
    film, patch, custom = options.film_size, options.patch_size, options.network == "custom"
    if not 64 <= patch <= film <= 4096:
        raise DataError("--patch-size must be 64 or more, and no more than --film-size, which is 4096 at most.")
    design = Design(
        step=Patches(film, film, "none") if options.selection == "whole" else Patches(film, patch, options.selection),
        labels=LABELS,
        positive=LABELS[1:],
        body="PatchCnn" if custom else "Classic",
        settings={} if custom else {"name": options.network},
        phases=[Phase(options.epochs, 2e-3 if custom else 2e-4)],
        vary=mirrored,
        pictures=_kept_patches,
    )
    return study(design, data, trainer, options.folds, most_cases=options.most_films)


def _kept_patches(fitted: Fitted, examples: list[Example]) -> dict[str, Figure]:
    views = [view for view, _ in examples[0].samples[:12]]
    scored = [
        (f"{row[1]:.2f}", view.inputs["input"][0]) for view, row in zip(views, fitted.probabilities(views), strict=True)
    ]
    return {"The patches kept of one film, with their scores": plots.gallery(scored)}
