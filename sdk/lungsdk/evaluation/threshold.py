"""A site's own threshold, for the sensitivity or specificity that it wants."""

import math
from dataclasses import dataclass

import numpy as np

from lungsdk.core.errors import DataError, LungSDKError
from lungsdk.core.result import SCORE_DECIMALS, rounded_score
from lungsdk.evaluation.metrics import Figure, proportion

LEAST_CASES = 20  # with fewer, a share of 90% cannot be told from one of 70%


@dataclass(frozen=True)
class Chosen:
    """The figures are from the cases that set the threshold. Their intervals say what others may give."""

    measure: str
    wanted: float
    threshold: float
    sensitivity: Figure | None
    specificity: Figure | None

    def __str__(self) -> str:
        figures = {"sensitivity": self.sensitivity, "specificity": self.specificity}
        gives = (
            f"{name} {each.value:.3f} ({each.low:.3f} to {each.high:.3f})" for name, each in figures.items() if each
        )
        return f"For a {self.measure} of {self.wanted:g}, use --threshold {self.threshold}: {', '.join(gives)}"


def parse_share(text: str) -> float:
    """0.9, 0,9, 90 and 90% are one share."""
    try:
        share = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        share = math.nan
    share = share / 100 if share > 1 or "%" in text else share
    if not 0 < share <= 1:
        raise LungSDKError(f"Give a share such as 0.9 or 90%, not {text!r}.")
    return share


def choose(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray, measure: str, wanted: float) -> Chosen:
    """The threshold that reaches `wanted` on these cases, and gives up least of the other measure."""
    by_sensitivity = measure == "sensitivity"
    # The cases that the measure counts, from the one that is easiest to get right.
    ranked = np.argsort(-scores if by_sensitivity else scores)
    own = ranked[positive[ranked] == by_sensitivity]
    if len(own) < LEAST_CASES:
        raise DataError(
            f"A threshold for a {measure} needs at least {LEAST_CASES} assessed cases "
            f"{'with' if by_sensitivity else 'without'} the finding, and there are {len(own)}. "
            "One from so few would not hold on other patients. Add cases, or keep the model's own threshold."
        )
    reached = weights[own].cumsum() / weights[own].sum()
    last_needed = scores[own[np.searchsorted(reached, wanted - 1e-9)]]
    threshold = rounded_score(last_needed if by_sensitivity else min(1, last_needed + 10**-SCORE_DECIMALS))
    flagged = scores.round(SCORE_DECIMALS) >= threshold
    sensitivity = proportion(flagged[positive], weights[positive])
    return Chosen(measure, wanted, threshold, sensitivity, proportion(~flagged[~positive], weights[~positive]))
