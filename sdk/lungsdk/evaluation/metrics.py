"""The figures that training, the gate and `lungsdk evaluate` all report."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lungsdk.bundle.manifest import OperatingPoint
from lungsdk.core.result import SCORE_DECIMALS

RESAMPLES = 1000

type Statistic = Callable[[np.ndarray], float]  # of the cases at these indices


@dataclass(frozen=True)
class Figure:
    """A `value` with its 95% interval, from `count` cases."""

    value: float
    low: float
    high: float
    count: int


def auc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The chance that a positive case outscores a negative one, ties counting half. NaN without both."""
    if positive.all() or not positive.any():
        return math.nan
    weights = np.ones(len(scores)) if weights is None else weights
    order = np.argsort(scores[~positive])
    negatives, passed = scores[~positive][order], np.append(0, weights[~positive][order].cumsum())
    below, up_to = (passed[np.searchsorted(negatives, scores[positive], side)] for side in ("left", "right"))
    return float(np.average(below + up_to, weights=weights[positive]) / 2 / passed[-1])


def threshold_at_quantile(scores: np.ndarray, share: float) -> float:
    """The threshold below which that `share` of new cases like these is expected to fall."""
    return round(float(np.quantile(scores, share, method="weibull")), SCORE_DECIMALS)


def operating_point(positive: np.ndarray, scores: np.ndarray, threshold: float) -> OperatingPoint:
    flagged = scores >= threshold
    sensitivity, specificity = float(flagged[positive].mean()), float(1 - flagged[~positive].mean())
    return OperatingPoint(threshold, round(sensitivity, 3), round(specificity, 3))


def proportion(hits: np.ndarray, weights: np.ndarray | None = None) -> Figure | None:
    """The share of true values, with Wilson's interval. Uneven `weights` widen it, by Kish's effective count."""
    if not (count := len(hits)):
        return None
    effective = count if weights is None else float(weights.sum() ** 2 / (weights**2).sum())
    share, spread = float(np.average(hits, weights=weights)), 1.96**2 / effective
    middle, half = share + spread / 2, math.sqrt(spread * (share * (1 - share) + spread / 4))
    return Figure(share, max(0.0, (middle - half) / (1 + spread)), min(1.0, (middle + half) / (1 + spread)), count)


def bootstrap(statistic: Statistic, patients: Sequence[str] | np.ndarray) -> Figure | None:
    """`statistic` of all the cases, with an interval from resampling whole patients."""
    indices = np.arange(len(patients))
    if not len(indices) or math.isnan(value := statistic(indices)):
        return None
    names, patient_of = np.unique(patients, return_inverse=True)
    rng = np.random.default_rng(0)
    draws = (np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names)) for _ in range(RESAMPLES))
    low, high = np.nanpercentile([statistic(np.repeat(indices, draw[patient_of])) for draw in draws], [2.5, 97.5])
    return Figure(float(value), float(low), float(high), len(indices))


def auc_figure(
    positive: np.ndarray,
    scores: np.ndarray,
    patients: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray | None = None,
) -> Figure | None:
    weighed = (np.ones(len(scores)) if weights is None else weights)[chosen]
    positive, scores = positive[chosen], scores[chosen]
    return bootstrap(lambda cases: auc(positive[cases], scores[cases], weighed[cases]), patients[chosen])
