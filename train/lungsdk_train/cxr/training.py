"""Training either size of the X-ray model: from ImageNet, carried on from an earlier one, or tuned to a site."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from lungsdk.bundle.manifest import Credit
from lungsdk.core.errors import DataError
from lungsdk.datasets.cubes import read_cubes
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk_train import credits
from lungsdk_train.cxr.batches import Batches
from lungsdk_train.cxr.checking import Thumbnails, check_loss
from lungsdk_train.cxr.films import TrainingFilm, split_films
from lungsdk_train.cxr.finishing import finished, healthy_films
from lungsdk_train.cxr.looks import varied
from lungsdk_train.cxr.network import LARGE, CxrNodule
from lungsdk_train.cxr.nodules import drawn_shadows, projected_shadows
from lungsdk_train.cxr.recovering import grown, recover, restore_statistics
from lungsdk_train.cxr.stages import Length, on_device, student_stage, teacher_stage
from lungsdk_train.cxr.teachers import BACKBONES, Teacher
from lungsdk_train.loop import Stage
from lungsdk_train.recipes import option
from lungsdk_train.slices import read_slices
from lungsdk_train.trained import Trained
from lungsdk_train.trainer import Trainer

STUDENT_STEPS, TUNING_STEPS = 12000, 600
TUNING_MINUTES = 10
STUDENT_RATE, TUNING_RATE = 1e-3, 2e-4
CUBES = "../lidc-cubes"
STATISTICS_FILMS = 32


@dataclass(frozen=True)
class Options:
    init: str | None = option(None, "a shipped model, bundle or run to start from; alone, it is tuned to --data")
    teachers: str | None = option(
        None, f"any of {','.join(BACKBONES)} to train, or a model to learn from  [default: resnet18; with --init, none]"
    )
    steps: int = option(14000, "training steps of each teacher")
    minutes: float | None = option(None, "the most that each teacher may take")
    student_steps: int | None = option(
        None, f"training steps of the detector that is compiled  [default: {STUDENT_STEPS}; to tune, {TUNING_STEPS}]"
    )
    student_minutes: float | None = option(None, f"the most that it may take  [default: to tune, {TUNING_MINUTES}]")
    check_steps: int = option(12000, "the input check's training steps; --init brings its own")
    batch: int = option(8, "films in a step")
    cubes: str | None = option(
        None, f"CT nodules to insert, or none for drawn ones; relative to --data  [default: {CUBES}; to tune, none]"
    )
    slices: str = option("../lidc-slices", "CT slices for the input check to refuse, or none")
    healthy: str | None = option(None, "healthy people's films, to set the threshold in place of val's negatives")
    most_films: int = option(12000, "films to take of a larger set, each of which needs 1 MB of memory")
    pretrained: bool = option(True, "start from pretrained weights, downloaded from huggingface.co")


def train_detector(backbone: str, data: Path, options: Options, trainer: Trainer) -> Trained:
    data_set = LabelledSet.read(data)
    trainer.begin(data_set)
    network, inherited = _starting_network(backbone, options)
    names = (options.teachers or ("none" if options.init else "resnet18")).split(",")
    models = [recover(name) for name in names if name not in (*BACKBONES, "none")]
    is_tuning = bool(options.init) and names == ["none"]
    healthy = healthy_films(data / options.healthy) if options.healthy else None
    splits, fitting, held_out = split_films(data_set, options.most_films, trainer.seed, with_test=not is_tuning)
    cubes = options.cubes or ("none" if is_tuning else CUBES)
    sources = [data] if cubes == "none" else [data, data / cubes]
    rng = np.random.default_rng(trainer.seed)
    shadows = drawn_shadows(rng) if cubes == "none" else projected_shadows(read_cubes(data / cubes, ["train"]))

    if not options.init:
        sources += _fit_check(network, fitting, data, options, trainer)
    batches = Batches(fitting, shadows, options.batch)
    teachers: list[Teacher | CxrNodule] = [
        *(_fit_teacher(name, batches, options, trainer) for name in names if name in BACKBONES),
        *(each.network for each in models),
    ]
    if is_tuning and not options.student_steps:
        length = _length(TUNING_STEPS, options.student_minutes or TUNING_MINUTES)
    else:
        length = _length(options.student_steps or STUDENT_STEPS, options.student_minutes)
    rate = TUNING_RATE if is_tuning else STUDENT_RATE
    with on_device(network, *teachers):
        if options.init:
            _restore_statistics(network, batches, rng)
        trainer.fit(student_stage(network, teachers, batches, length, rate, is_new=not options.init))

    used = [*credits.used(*sources), *inherited, *(credit for each in models for credit in each.model.data)]
    return finished(network, fitting, held_out, healthy, credits.distinct(used), data_set.record(splits))


def _starting_network(backbone: str, options: Options) -> tuple[CxrNodule, list[Credit]]:
    """With the credits of the data that it has already learnt from."""
    if not options.init:
        return CxrNodule(backbone, options.pretrained), []
    start = recover(options.init)
    if start.network.backbone == backbone:
        return start.network, start.model.data
    if start.network.backbone == LARGE:
        raise DataError(f"{options.init} is the large model. Train cxr-nodule-large, or give it as --teachers.")
    return grown(start.network), start.model.data


def _fit_check(
    network: CxrNodule, films: list[TrainingFilm], data: Path, options: Options, trainer: Trainer
) -> list[Path]:
    """Returns the further data that it used."""
    folders = [] if options.slices == "none" else [data / options.slices]
    slices = [each for folder in folders for each in read_slices(folder, "train")]
    trainer.fit(Stage("check", network.check, Thumbnails(films, slices), check_loss, options.check_steps, 4e-3))
    return folders


def _fit_teacher(name: str, batches: Batches, options: Options, trainer: Trainer) -> Teacher:
    backbone, length = BACKBONES[name], _length(options.steps, options.minutes)
    teacher = Teacher(backbone, options.pretrained)
    with on_device(teacher):
        trainer.fit(teacher_stage(name, teacher, batches, length, backbone.learning_rate))
    return teacher


def _restore_statistics(network: CxrNodule, batches: Batches, rng: np.random.Generator) -> None:
    films = torch.cat([batches(rng)[0] for _ in range(math.ceil(STATISTICS_FILMS / batches.size))])
    with torch.compiler.set_stance("force_eager"):
        restore_statistics(network.detector, network.layers(varied(films, 1)))


def _length(steps: int, minutes: float | None) -> Length:
    return Length(steps, 60 * minutes if minutes else math.inf)
