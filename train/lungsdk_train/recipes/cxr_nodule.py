"""Mark nodules and masses on frontal chest X-rays."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch

from lungsdk.core.errors import DataError
from lungsdk.datasets.cubes import read_cubes
from lungsdk.datasets.films import labelled_films
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.evaluation.metrics import operating_point, threshold_at_quantile
from lungsdk.imaging.film import to_grid
from lungsdk.readers.film import read_film
from lungsdk.tasks.cxr import CxrDetection, CxrSettings
from lungsdk_compile.run import Cases
from lungsdk_train import credits
from lungsdk_train.calibration import platt
from lungsdk_train.cxr.checking import Thumbnails, check_loss
from lungsdk_train.cxr.contrast import GRID
from lungsdk_train.cxr.detection import Windows, detection_loss
from lungsdk_train.cxr.distilling import StudentWindows
from lungsdk_train.cxr.films import TrainingFilm, load_films
from lungsdk_train.cxr.network import CxrNodule, Detector
from lungsdk_train.cxr.nodules import Shadows
from lungsdk_train.cxr.phantom import phantom
from lungsdk_train.loop import Stage
from lungsdk_train.recipes import option
from lungsdk_train.slices import read_slices
from lungsdk_train.splitting import grouped, hold_out, in_turn, thinned, thumbnail
from lungsdk_train.trained import Section, Trained, predict
from lungsdk_train.trainer import Trainer

SETTINGS = CxrSettings(least_chest_probability=0.5)
SPECIFICITY = 0.9
OTHER_SPECIFICITIES = (0.5, 0.7, 0.8, 0.95)
CALIBRATION_FILMS = 192
PHANTOM_NODULES = [(x, y, 0.014 + y / 40, y / 4 + x / 20) for x in (0.26, 0.38, 0.72) for y in (0.25, 0.35, 0.45, 0.58)]


@dataclass(frozen=True)
class Options:
    steps: int = option(14000, "training steps of the detector that teaches")
    student_steps: int = option(12000, "training steps of the smaller detector that is compiled")
    check_steps: int = option(12000, "the input check's training steps")
    cubes: str = option("../lidc-cubes", "CT nodules to insert; a relative path starts at --data")
    slices: str = option("../lidc-slices", "CT slices for the input check to refuse, or none")
    most_films: int = option(12000, "films to take of a larger set, each of which needs 0.7 MB of memory")
    pretrained: bool = option(True, "start from ImageNet weights, downloaded from huggingface.co")


def train(data: Path, options: Options, trainer: Trainer) -> Trained:
    data_set = LabelledSet.read(data)
    trainer.begin(data_set)
    labelled = labelled_films(data_set, data_set.rows)
    # A box is rare and worth most, so films that have one are a kind of their own.
    chosen = thinned([f"{film.positive} {bool(film.boxes)}" for film in labelled], options.most_films)
    loaded = {film.label.path: film for film in load_films([labelled[index] for index in chosen])}
    pictures = [thumbnail(loaded[film.path].image) if film.path in loaded else None for film in labelled]
    groups = grouped(data_set.patients, pictures)
    stated = data_set.stated_splits
    splits = hold_out(stated, [film.positive for film in labelled], groups, trainer.seed, with_test=not stated)
    fitting, held_out = (
        [loaded[film.path] for film, own in zip(labelled, splits, strict=True) if own == split and film.path in loaded]
        for split in ("train", "val")
    )
    for split, films in (("train", fitting), ("val", held_out)):
        if len({film.label.positive for film in films}) < 2:
            raise DataError(f"{data} needs films with label 0 and with label 1 in {split}.")
    shadows = Shadows(read_cubes(data / options.cubes, ["train"]))
    slices = [] if options.slices == "none" else read_slices(data / options.slices, "train")

    teacher, network = Detector(options.pretrained), CxrNodule()
    trainer.fit(Stage("detector", teacher, Windows(fitting, shadows), detection_loss, options.steps, 3e-3))
    network.detector, windows = teacher.for_layers(), StudentWindows(fitting, shadows, teacher)
    # Named after its grid, so that the checkpoint of a student with another is not taken up.
    trainer.fit(Stage(f"student-{GRID}", network.detector, windows, windows.loss, options.student_steps, 2e-3))
    trainer.fit(Stage("check", network.check, Thumbnails(fitting, slices), check_loss, options.check_steps, 4e-3))

    validation = _cases(held_out)
    logits = torch.logit(torch.from_numpy(predict(network, validation.inputs)["score"]), 1e-7).numpy()
    network.calibration.copy_(torch.tensor(platt(logits, validation.positive)))
    scores = predict(network, validation.inputs)["score"]
    negatives = scores[~validation.positive]
    thresholds = [threshold_at_quantile(negatives, each) for each in sorted((SPECIFICITY, *OTHER_SPECIFICITIES))]
    threshold, patients = threshold_at_quantile(negatives, SPECIFICITY), [film.label.patient for film in held_out]
    return Trained(
        network=network,
        task=CxrDetection.name,
        labels=["nodule or mass"],
        threshold=threshold,
        operating_points=[operating_point(validation.positive, scores, each) for each in thresholds],
        credits=credits.used(data, data / options.cubes, *([data / options.slices] if slices else [])),
        quantised=["detector.fine", "detector.coarse", "detector.context", "detector.merge"],
        known_inputs={"film": phantom(GRID, PHANTOM_NODULES)[None]},
        known_outputs=["score", "check"],
        # Half are positive: nodules give the largest activations, and INT8 must have room for them.
        calibration=_cases(
            [fitting[at] for at in in_turn([film.label.positive for film in fitting], CALIBRATION_FILMS)]
        ),
        validation=validation,
        sections=[
            Section.binary(
                "Films in val, which set the threshold",
                ["no nodule", "nodule"],
                validation.positive,
                scores,
                patients,
                threshold,
            )
        ],
        described={"split": data_set.record(splits), "settings": msgspec.to_builtins(SETTINGS)},
    )


def _cases(films: list[TrainingFilm]) -> Cases:
    return Cases(
        {"film": np.stack([to_grid(read_film(film.label.path, GRID), GRID).image[None] for film in films])},
        np.array([film.label.positive for film in films]),
        np.array([film.label.path.name for film in films]),
    )
