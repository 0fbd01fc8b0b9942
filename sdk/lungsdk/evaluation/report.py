"""An evaluation's figures, as a table or as JSON."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from lungsdk.evaluation.metrics import Figure, Statistic
from lungsdk.evaluation.threshold import Chosen, choose


@dataclass(frozen=True)
class Report:
    """A figure is None where the data has no case for it. The arrays hold the cases that were scored."""

    split: str
    cases: int
    refused: Counter[str]
    figures: dict[str, Figure | None]
    positive: np.ndarray
    scores: np.ndarray
    names: np.ndarray  # the same for a case whichever model scored it
    patients: np.ndarray
    statistics: dict[str, Statistic] = field(default_factory=dict)  # the task's own, for a comparison
    stands_for: np.ndarray | None = None  # how many cases each, where they are an uneven sample
    thresholds: tuple[Chosen, ...] = ()

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.scores)) if self.stands_for is None else self.stands_for

    def aiming_at(self, wanted: dict[str, float]) -> "Report":
        """With the threshold for each wanted `sensitivity` or `specificity`."""
        thresholds = (choose(self.positive, self.scores, self.weights, *aim) for aim in wanted.items())
        return replace(self, thresholds=tuple(thresholds))

    def to_dict(self) -> dict[str, Any]:
        return {
            "split": self.split,
            "cases": self.cases,
            "refused": dict(self.refused),
            "figures": {name: asdict(figure) for name, figure in self.figures.items() if figure},
            "thresholds": list(map(asdict, self.thresholds)),
        }

    def __str__(self) -> str:
        lines = [f"{self.cases} cases in {self.split}"]
        if self.stands_for is not None:
            lines[-1] += f", weighted to stand for {self.stands_for.sum():.0f}"
        if self.refused:
            reasons = ", ".join(f"{count} {code}" for code, count in self.refused.most_common())
            lines[-1] += f"; not assessed, and left out of the figures: {reasons}"
        width = max(map(len, self.figures))
        lines += ["", f"{'':{width}}  value  95% interval    cases"]
        lines += [
            f"{name:{width}}  {figure.value:.3f}  {figure.low:.3f} to {figure.high:.3f}  {figure.count:5}"
            for name, figure in self.figures.items()
            if figure
        ]
        return "\n".join(lines + [f"\n{chosen}" for chosen in self.thresholds])
