"""How well nodules are outlined and rated from a click that is a little off their centre."""

from collections import Counter
from pathlib import Path

import numpy as np

from lungsdk.bundle.manifest import SplitRecord
from lungsdk.core.errors import DataError, Refusal
from lungsdk.datasets.cubes import Cube, read_cubes
from lungsdk.evaluation.metrics import auc_figure, bootstrap, proportion
from lungsdk.evaluation.report import Report
from lungsdk.imaging.volume import Volume
from lungsdk.imaging.window import MIDDLE, Window
from lungsdk.tasks.ct.measure import Measured, Measurer

MAX_CLICK_ERROR_MM = 2
SMALL_MM = 20
MARGIN = 16


def evaluate(measurer: Measurer, threshold: float, data: Path, split: str, recorded: SplitRecord | None) -> Report:
    listed, rng = read_cubes(data, [split], recorded), np.random.default_rng(0)
    cubes, measured, refused = [], [], Counter[str]()
    for cube in listed:
        try:
            measured.append(measurer.measure(as_volume(cube), random_click(rng)))
            cubes.append(cube)
        except Refusal as refusal:
            refused[refusal.code] += 1
    if not cubes:
        raise DataError(f"No nodule in {data} could be measured.")

    patients = np.array([cube.patient for cube in cubes])
    rated, malignant = (
        np.array([cube.malignant is not None for cube in cubes]),
        np.array([bool(cube.malignant) for cube in cubes]),
    )
    scores = np.array([each.score for each in measured])
    diameters, volumes = np.array([(cube.diameter_mm, cube.volume_mm3) for cube in cubes]).T
    figures = {
        f"AUC{size}{by}": auc_figure(malignant, values, patients, rated & chosen)
        for size, chosen in (("", True), (f", under {SMALL_MM} mm", diameters < SMALL_MM))
        for by, values in (
            ("", scores),
            (", by the readers' diameter", diameters),
            (", by the readers' volume", volumes),
        )
    }
    dice = np.array([_dice(cube, each) for cube, each in zip(cubes, measured, strict=True)])
    volume_errors = np.abs([each.outline.volume_mm3 for each in measured] / volumes - 1)
    diameter_errors = np.abs([each.outline.diameter_mm for each in measured] / diameters - 1)
    figures |= {
        "sensitivity": proportion(scores[malignant] >= threshold),
        "specificity": proportion(scores[rated & ~malignant] < threshold),
        "Brier score": bootstrap(
            lambda cases: float(np.square(scores - malignant)[rated][cases].mean()), patients[rated]
        ),
        "mean Dice": bootstrap(lambda cases: float(dice[cases].mean()), patients),
        "median volume error": bootstrap(lambda cases: float(np.median(volume_errors[cases])), patients),
        "median diameter error": bootstrap(lambda cases: float(np.median(diameter_errors[cases])), patients),
        "refused": proportion(np.arange(len(listed)) >= len(cubes)),
    }
    names = np.array([cube.index for cube in cubes])
    return Report(split, len(listed), refused, figures, malignant[rated], scores[rated], names[rated], patients[rated])


def as_volume(cube: Cube) -> Volume:
    """The cube with its faces drawn outwards, so that the cube's end is not taken for the end of a scan."""
    return Volume.from_array(np.pad(cube.hu, MARGIN, "edge"), spacing=(1, 1, 1), origin=(-MARGIN,) * 3)


def random_click(rng: np.random.Generator) -> np.ndarray:
    """Anywhere in a ball around a cube's middle."""
    direction = rng.normal(size=3)
    return MIDDLE + direction / np.linalg.norm(direction) * MAX_CLICK_ERROR_MM * rng.random() ** (1 / 3)


def _dice(cube: Cube, measured: Measured) -> float:
    mask = measured.outline.covers(Window((0, 0, 0), 1).points())
    return float(2 * (mask & cube.mask).sum() / (mask.sum() + cube.mask.sum()))
