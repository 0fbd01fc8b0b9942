"""From a trained detector to a run: its calibration, its threshold, and the cases that the compiler needs."""

import sys
from pathlib import Path

import msgspec
import numpy as np
import torch

from lungsdk.bundle.manifest import Credit, OperatingPoint, SplitRecord
from lungsdk.core.errors import DataError
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.evaluation.metrics import operating_point, threshold_at_quantile
from lungsdk.imaging.film import to_grid
from lungsdk.readers.dicom.suitability import MIN_AGE_YEARS
from lungsdk.readers.film import read_film
from lungsdk.tables import keyword
from lungsdk.tasks.cxr import CxrDetection, CxrSettings
from lungsdk_compile.run import Cases
from lungsdk_train.calibration import platt
from lungsdk_train.cxr.contrast import GRID
from lungsdk_train.cxr.films import TrainingFilm
from lungsdk_train.cxr.network import CxrNodule
from lungsdk_train.cxr.phantom import phantom
from lungsdk_train.splitting import in_turn
from lungsdk_train.trained import Section, Trained, predict

SETTINGS = CxrSettings(least_chest_probability=0.5)
SPECIFICITY = 0.9
SPECIFICITIES = (0.5, 0.7, 0.8, SPECIFICITY, 0.95, 0.98)
FEW_NEGATIVES = 100
CALIBRATION_FILMS = 192
PHANTOM_NODULES = [(x, y, 0.014 + y / 40, y / 4 + x / 20) for x in (0.26, 0.38, 0.72) for y in (0.25, 0.35, 0.45, 0.58)]


def healthy_films(data: Path) -> np.ndarray:
    """The graph's inputs for the adults in `val` whose `finding` is none."""
    rows = LabelledSet.read(data, ("file", "split", "finding")).in_split("val")
    adults = [row for row in rows if not row.get("age") or row.number("age") >= MIN_AGE_YEARS]
    paths = [row.file("file") for row in adults if keyword(row.get("finding")) == "none"]
    if not paths:
        raise DataError(f"{data} has no adult's film in val whose finding is none.")
    return _inputs(paths)


def finished(
    network: CxrNodule,
    fitting: list[TrainingFilm],
    held_out: list[TrainingFilm],
    healthy: np.ndarray | None,
    credits: list[Credit],
    split: SplitRecord,
) -> Trained:
    """The threshold is set on the `healthy` inputs, or else on the negative films that were held out."""
    validation = _cases(held_out)
    scores = _calibrated_scores(network, validation)
    negatives = scores[~validation.positive] if healthy is None else predict(network, {"film": healthy})["score"]
    if len(negatives) < FEW_NEGATIVES:
        advice = "Find it again on more films, with `lungsdk evaluate`."
        print(f"Only {len(negatives)} negative films set the threshold, so it is rough. {advice}", file=sys.stderr)
    threshold, patients = threshold_at_quantile(negatives, SPECIFICITY), [film.label.patient for film in held_out]
    # Half are positive: nodules give the largest activations, and INT8 must have room for them.
    calibration = [fitting[at] for at in in_turn([film.label.positive for film in fitting], CALIBRATION_FILMS)]
    title, labels = "Films in val, which calibrate the score", ["no nodule", "nodule"]
    return Trained(
        network=network,
        task=CxrDetection.name,
        labels=["nodule or mass"],
        threshold=threshold,
        operating_points=_operating_points(scores[validation.positive], negatives),
        credits=credits,
        quantised=["detector.fine", "detector.coarse", "detector.context", "detector.merge"],
        known_inputs={"film": phantom(GRID, PHANTOM_NODULES)[None]},
        known_outputs=["score", "check"],
        calibration=_cases(calibration),
        validation=validation,
        sections=[Section.binary(title, labels, validation.positive, scores, patients, threshold)],
        described={"split": split, "settings": msgspec.to_builtins(SETTINGS)},
    )


def _calibrated_scores(network: CxrNodule, cases: Cases) -> np.ndarray:
    """Also leaves the calibration in `network`."""
    logits = torch.logit(torch.from_numpy(predict(network, cases.inputs)["score"]), 1e-7)
    slope, intercept = platt(logits.numpy(), cases.positive)
    network.calibration.copy_(torch.tensor([slope, intercept]))
    return (slope * logits + intercept).sigmoid().numpy()


def _operating_points(positives: np.ndarray, negatives: np.ndarray) -> list[OperatingPoint]:
    scores = np.concatenate([positives, negatives])
    positive = np.arange(len(scores)) < len(positives)
    return [operating_point(positive, scores, threshold_at_quantile(negatives, each)) for each in SPECIFICITIES]


def _cases(films: list[TrainingFilm]) -> Cases:
    return Cases(
        {"film": _inputs([film.label.path for film in films])},
        np.array([film.label.positive for film in films]),
        np.array([film.label.path.name for film in films]),
    )


def _inputs(paths: list[Path]) -> np.ndarray:
    return np.stack([to_grid(read_film(path, GRID), GRID).image[None] for path in paths])
