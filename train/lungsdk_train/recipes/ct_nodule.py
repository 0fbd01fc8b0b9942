"""Outline, measure and rate the CT nodule at a click."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from lungsdk.core.errors import DataError
from lungsdk.datasets.cubes import COLUMNS, Cube, read_cubes
from lungsdk.datasets.labelled_set import SPLITS, LabelledSet
from lungsdk.evaluation.metrics import operating_point, threshold_at_quantile
from lungsdk.imaging.window import graph_inputs
from lungsdk.tasks.ct import CtMeasurement
from lungsdk_compile.run import Cases
from lungsdk_train import credits
from lungsdk_train.ct.finding import Scenes, finding_loss
from lungsdk_train.ct.network import FOLDS, CtNodule
from lungsdk_train.ct.outlining import Outlines, SmallOutlines, outline_loss, small_outline_loss
from lungsdk_train.ct.rating import fit_rater, measure_views
from lungsdk_train.ct.settings import SETTINGS, to_level
from lungsdk_train.ct.verifying import fit_verifier
from lungsdk_train.ct.views import OFFSETS
from lungsdk_train.loop import Stage
from lungsdk_train.recipes import option
from lungsdk_train.slices import read_slices
from lungsdk_train.splitting import grouped, kept_together, thumbnail
from lungsdk_train.trained import Section, Trained
from lungsdk_train.trainer import Trainer

SENSITIVITY = 0.9
OTHER_SENSITIVITIES = (0.98, 0.95, 0.8, 0.7)
CALIBRATION_CUBES = 192


@dataclass(frozen=True)
class Options:
    steps: int = option(14000, "the segmenter's training steps")
    refiner_steps: int = option(9000, "training steps of the network that outlines small nodules again")
    finder_steps: int = option(12000, "training steps of the network that tells a nodule from a vessel or wall")
    slices: str = option(
        "../lidc-slices", "CT slices to learn refusals from, or none; a relative path starts at --data"
    )


def train(data: Path, options: Options, trainer: Trainer) -> Trained:
    data_set = LabelledSet.read(data, COLUMNS)
    trainer.begin(data_set)
    cubes = read_cubes(data, set(data_set.stated_splits or ()) | {"train", "val"})
    groups = grouped([cube.patient for cube in cubes], [thumbnail(cube.hu[len(cube.hu) // 2]) for cube in cubes])
    splits = kept_together([cube.split for cube in cubes], groups)
    cubes = [replace(cube, split=split) for cube, split in zip(cubes, splits, strict=True) if split != SPLITS[-1]]
    fitting, held_out = ([cube for cube in cubes if cube.split == split] for split in ("train", "val"))
    if len({cube.malignant for cube in held_out} - {None}) < 2 or len({cube.patient for cube in cubes}) < FOLDS:
        raise DataError(f"{data} needs {FOLDS} patients or more, and both benign and malignant nodules in val.")
    slices = [] if options.slices == "none" else [to_level(hu) for hu in read_slices(data / options.slices, "train")]

    network = CtNodule()
    trainer.fit(Stage("segmenter", network.segmenter, Outlines(fitting), outline_loss, options.steps, 5e-3))
    small = SmallOutlines(fitting)
    trainer.fit(Stage("refiner", network.refiner, small, small_outline_loss, options.refiner_steps, 5e-3))
    trainer.fit(Stage("finder", network.finder, Scenes(fitting, slices), finding_loss, options.finder_steps, 5e-3))
    malignant, scores = fit_rater(
        network.rater, cubes, measure_views(network, cubes, np.random.default_rng(trainer.seed))
    )
    fit_verifier(network, cubes, slices, np.random.default_rng(trainer.seed))

    levels = sorted((SENSITIVITY, *OTHER_SENSITIVITIES), reverse=True)
    thresholds = {level: threshold_at_quantile(scores[malignant], 1 - level) for level in levels}
    patients = [cube.patient for cube in cubes if cube.malignant is not None]
    return Trained(
        network=network,
        task=CtMeasurement.name,
        labels=["rated malignant"],
        threshold=thresholds[SENSITIVITY],
        operating_points=[operating_point(malignant, scores, threshold) for threshold in thresholds.values()],
        credits=credits.used(data, *([data / options.slices] if slices else [])),
        quantised=[f"segmenter.{part}" for part in ("fine", "middle", "coarse", "middle_up", "fine_up")]
        + [f"refiner.{part}" for part in ("fine", "coarse", "fine_up")],
        known_inputs={name: values[0] for name, values in graph_inputs(_drawn_nodule(), 1, SETTINGS.hu_range).items()},
        known_outputs=["score", "found"],
        calibration=_cases(fitting[:: max(1, len(fitting) // CALIBRATION_CUBES)]),
        validation=_cases([cube for cube in held_out if cube.malignant is not None]),
        sections=[
            Section.binary(
                "Rating, out of fold", ["benign", "malignant"], malignant, scores, patients, thresholds[SENSITIVITY]
            )
        ],
        described={"split": data_set.record(splits), "settings": msgspec.to_builtins(SETTINGS)},
    )


def _cases(cubes: list[Cube]) -> Cases:
    inputs = [graph_inputs(cube.hu, 1, SETTINGS.hu_range) for cube in cubes]
    joined = {name: np.concatenate([each[name] for each in inputs]) for name in inputs[0]}
    return Cases(
        joined, np.array([bool(cube.malignant) for cube in cubes]), np.array([f"cube {cube.index}" for cube in cubes])
    )


def _drawn_nodule() -> np.ndarray:
    """A soft-edged ball of the size at which a rating is most sensitive to its outline."""
    return np.interp(np.linalg.norm(OFFSETS * [1.1, 1, 0.9], axis=-1), [3.5, 6], [0, -850])
