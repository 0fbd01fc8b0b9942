"""How well a classifier labels cases. Training's reports give the same figures."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lungsdk.evaluation.metrics import Figure, auc, bootstrap

WITH_MASK = "with the reference mask"


@dataclass(frozen=True)
class Answers:
    """One row for each case. `truth` holds label numbers, and `flagging` says which labels count as positive."""

    truth: np.ndarray
    probabilities: np.ndarray
    patients: np.ndarray
    sizes: list[dict[str, float]]
    flagging: np.ndarray
    threshold: float

    @property
    def positive(self) -> np.ndarray:
        return self.flagging[self.truth]

    @property
    def scores(self) -> np.ndarray:
        return self.probabilities[:, self.flagging].sum(1)

    def confusion(self, cases: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Counts by true label and first choice."""
        count = len(self.flagging)
        cells = self.truth[cases] * count + self.probabilities[cases].argmax(1)
        return np.bincount(cells, minlength=count**2).reshape(count, count)

    def figures(self) -> dict[str, Figure | None]:
        """Every interval resamples whole patients, since one patient's slices are not independent."""
        positive, scores = self.positive, self.scores
        flagged, first = scores >= self.threshold, self.probabilities.argmax(1)

        def share(hits: np.ndarray, among: np.ndarray | bool = True) -> Callable[[np.ndarray], float]:
            weights = np.broadcast_to(among, hits.shape).astype(float)
            return lambda cases: (hits * weights)[cases].sum() / total if (total := weights[cases].sum()) else math.nan

        def ranking(values: np.ndarray) -> Callable[[np.ndarray], float]:
            return lambda cases: auc(positive[cases], values[cases])

        sizes = {name: np.array([each.get(name, np.nan) for each in self.sizes]) for name in self.sizes[0]}
        statistics = {
            "AUC": ranking(scores),
            **{f"AUC by {name} alone": ranking(values) for name, values in sizes.items() if np.isfinite(values).all()},
            "accuracy": share(first == self.truth),
            "accuracy of the commonest label": share(self.truth == np.bincount(self.truth).argmax()),
            "MCC": lambda cases: _matthews(self.confusion(cases)),
            "sensitivity": share(flagged, positive),
            "specificity": share(~flagged, ~positive),
            "PPV": share(positive, flagged),
            "NPV": share(~positive, ~flagged),
            "F1": share(positive & flagged, positive * 1 + flagged),
            "MAE": share(np.abs(scores - positive)),
        }
        return {name: bootstrap(statistic, self.patients) for name, statistic in statistics.items()}


def _matthews(confusion: np.ndarray) -> float:
    total, true, chosen = confusion.sum(), confusion.sum(1), confusion.sum(0)
    spread = math.sqrt(float(total**2 - chosen @ chosen) * float(total**2 - true @ true))
    return float(np.trace(confusion) * total - true @ chosen) / spread if spread else 0.0
