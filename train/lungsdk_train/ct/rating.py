"""Fit the rater to every reader's rating, undecided ones included."""

import numpy as np
import torch
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import GroupKFold
from sklearn.svm import LinearSVR

from lungsdk.datasets.cubes import UNDECIDED, Cube
from lungsdk_train.calibration import platt
from lungsdk_train.ct.network import FOLDS, CtNodule
from lungsdk_train.ct.rater import KERNEL_GAMMA, LANDMARKS, Rater, describe
from lungsdk_train.ct.settings import to_level
from lungsdk_train.ct.views import OFFSETS, random_pose, sample, vary_scan

VIEWS = 3  # of each cube: as it is, then as other scanners would show it
FIT = 0.1  # the regression's C
TO_LOGIT = 3.0  # a first guess at the slope, so that calibration has little to add


@torch.no_grad()
def measure_views(network: CtNodule, cubes: list[Cube], rng: np.random.Generator) -> torch.Tensor:
    """(cubes, views, measures), on the segmenter's own outlines, since those are what the rater will be given."""
    measures = []
    for cube in cubes:
        levels = to_level(cube.hu)[None]
        varied = [vary_scan(sample(levels, OFFSETS @ random_pose(rng).T)[0], rng)[None] for _ in range(VIEWS - 1)]
        windows = torch.from_numpy(np.stack([levels, *varied]))
        measures.append(describe(windows, network.outline(windows), torch.ones(VIEWS, 1)))
    return torch.stack(measures)


@torch.no_grad()
def fit_rater(rater: Rater, cubes: list[Cube], measures: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Fit on all cubes and calibrate out of fold. Returns the decided nodules' labels and out-of-fold scores."""
    ratings = np.zeros(len(cubes))
    for inside, outside in GroupKFold(FOLDS).split(ratings, groups=[cube.patient for cube in cubes]):
        _regress(rater, [cubes[index] for index in inside], measures[inside])
        ratings[outside] = rater(measures[outside, 0])
    _regress(rater, cubes, measures)
    decided = [index for index, cube in enumerate(cubes) if cube.malignant is not None]
    malignant = np.array([cubes[index].malignant for index in decided])
    slope, intercept = platt(ratings[decided], malignant)
    rater.head.weight.mul_(slope)
    rater.head.bias.mul_(slope).add_(intercept)
    return malignant, 1 / (1 + np.exp(-slope * ratings[decided] - intercept))


def _regress(rater: Rater, cubes: list[Cube], measures: torch.Tensor) -> None:
    rows = measures.flatten(0, 1)
    rater.mean.copy_(rows.mean(0))
    rater.spread.copy_(rows.std(0) + 1e-4)
    standard = rater.standardise(rows).double().numpy()
    labels = np.repeat([np.tanh(np.mean(cube.ratings) - UNDECIDED) for cube in cubes], VIEWS)
    weights = np.repeat([np.sqrt(len(cube.ratings)) for cube in cubes], VIEWS)
    kernel = Nystroem(gamma=KERNEL_GAMMA, n_components=min(LANDMARKS, len(rows)), random_state=0).fit(standard)
    fitted = LinearSVR(C=FIT, epsilon=0.2, random_state=0, max_iter=20_000).fit(
        kernel.transform(standard), labels, weights
    )

    used = len(kernel.components_)
    rater.landmarks[:used] = torch.from_numpy(kernel.components_)
    rater.head.weight.zero_()[0, :used] = torch.from_numpy(kernel.normalization_.T @ fitted.coef_) * TO_LOGIT
    rater.head.bias.fill_(fitted.intercept_[0] * TO_LOGIT)
