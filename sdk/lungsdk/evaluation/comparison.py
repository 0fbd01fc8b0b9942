"""Two models on the same cases. Pairing cancels the cases' own difficulty, which is most of each model's interval."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from lungsdk.core.errors import DataError
from lungsdk.evaluation.metrics import Figure, Statistic, auc, bootstrap
from lungsdk.evaluation.report import Report
from lungsdk.evaluation.threshold import LEAST_CASES


@dataclass(frozen=True)
class Difference:
    """The `difference` is the `second` less the `first`."""

    first: float
    second: float
    difference: Figure


@dataclass(frozen=True)
class Comparison:
    cases: int
    figures: dict[str, Difference]
    is_enough: bool  # with few cases of a kind, resampling them gives intervals that are too narrow

    def better(self, name: str) -> str | None:
        """Which model is shown to be, by this figure."""
        difference = self.figures[name].difference
        if not self.is_enough or difference.low <= 0 <= difference.high:
            return None
        return "second" if difference.low > 0 else "first"

    def to_dict(self) -> dict[str, Any]:
        figures = {name: asdict(each) | {"better": self.better(name)} for name, each in self.figures.items()}
        return {"cases": self.cases, "figures": figures}

    def __str__(self) -> str:
        width = max(map(len, self.figures))
        lines = [f"On the {self.cases} cases that both models assessed, each at its own threshold", ""]
        lines += [f"{'':{width}}  first  second  difference  paired 95% interval  better"]
        for name, each in self.figures.items():
            change = f"{each.difference.value:+10.3f}  {each.difference.low:+.3f} to {each.difference.high:+.3f}"
            verdict = self.better(name) or "not shown"
            lines += [f"{name:{width}}  {each.first:.3f}  {each.second:6.3f}  {change}     {verdict}"]
        if not self.is_enough:
            lines += ["", f"To say which is better takes {LEAST_CASES} cases with the finding, and as many without."]
        return "\n".join(lines)


def compare(*measured: tuple[Report, float]) -> Comparison:
    """Of two reports, each with its model's threshold. A case that either learnt from or refused is in neither."""
    (first, _), (second, _) = measured
    shared, *places = np.intersect1d(first.names, second.names, return_indices=True)
    if not len(shared):
        raise DataError("No case was assessed by both models, so they cannot be compared.")
    patients, positive = first.patients[places[0]], first.positive[places[0]]
    ones, others = (_statistics(*each) for each in measured)

    def paired(one: Statistic, other: Statistic) -> Difference | None:
        figure = bootstrap(lambda cases: other(places[1][cases]) - one(places[0][cases]), patients)
        return Difference(one(places[0]), other(places[1]), figure) if figure else None

    figures = {name: figure for name in ones if name in others and (figure := paired(ones[name], others[name]))}
    return Comparison(len(shared), figures, bool(min(positive.sum(), (~positive).sum()) >= LEAST_CASES))


def _statistics(report: Report, threshold: float) -> dict[str, Statistic]:
    positive, scores, weights = report.positive, report.scores, report.weights
    is_right = (scores >= threshold) == positive

    def share_right(cases: np.ndarray) -> float:
        return float(np.average(is_right[cases], weights=weights[cases])) if len(cases) else math.nan

    return {
        "AUC": lambda cases: auc(positive[cases], scores[cases], weights[cases]),
        "sensitivity": lambda cases: share_right(cases[positive[cases]]),
        "specificity": lambda cases: share_right(cases[~positive[cases]]),
        **report.statistics,
    }
