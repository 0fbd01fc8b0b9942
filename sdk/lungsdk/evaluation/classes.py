"""How well a classifier labels cases. Training's reports give the same figures."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lungsdk.errors import DataError
from lungsdk.evaluation.report import Report
from lungsdk.manifest import patient_of
from lungsdk.metrics import Figure, auc, bootstrap
from lungsdk.system import System

WITH_MASK = "with the reference mask"


@dataclass(frozen=True)
class Answers:
    """One row for each case. `truth` holds label numbers, and `flagging` says which labels count as positive."""

    truth: np.ndarray
    chances: np.ndarray
    patients: np.ndarray
    sizes: list[dict[str, float]]
    flagging: np.ndarray
    threshold: float

    @property
    def positive(self) -> np.ndarray:
        return self.flagging[self.truth]

    @property
    def scores(self) -> np.ndarray:
        return self.chances[:, self.flagging].sum(1)

    def confusion(self, cases: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Counts by true label and first choice."""
        count = len(self.flagging)
        cells = self.truth[cases] * count + self.chances[cases].argmax(1)
        return np.bincount(cells, minlength=count**2).reshape(count, count)

    def figures(self) -> dict[str, Figure | None]:
        """Every interval resamples whole patients, since one patient's slices are not independent."""
        positive, scores = self.positive, self.scores
        flagged, first = scores >= self.threshold, self.chances.argmax(1)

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


def evaluate(model: System, data: Path, split: str) -> Report:
    rows = model.step.manifest(data).in_split(split, model.bundle.manifest)
    cases = [(row, case) for row, case in zip(rows, model.step.labelled(rows), strict=True) if case]
    for row, case in cases:
        if case.label not in model.labels:
            raise row.fault("label", f"must be one of {', '.join(model.labels)}")
    trials = {"": list(model.predict_many(case.source for _, case in cases))}
    if cases and all(case.mask for _, case in cases):
        trials[f", {WITH_MASK}"] = [model.predict(case.source, mask=case.mask) for _, case in cases]
    figures: dict[str, Figure | None] = {}
    plainest = None
    for suffix, results in trials.items():
        if answered := [(*each, result.classes) for each, result in zip(cases, results, strict=True) if result.classes]:
            answers = Answers(
                truth=np.array([model.labels.index(case.label) for _, case, _ in answered]),
                chances=np.array([list(classes.values()) for *_, classes in answered]),
                patients=np.array([patient_of(row) for row, *_ in answered]),
                sizes=[case.sizes for _, case, _ in answered],
                flagging=model.flagging,
                threshold=model.threshold,
            )
            plainest = plainest or answers
            figures |= {name + suffix: figure for name, figure in answers.figures().items()}
    reasons = [result.reason for result in trials[""] if result.reason]
    if not plainest:
        raise DataError(f"No case in {data} could be assessed. {reasons[0].message if reasons else ''}")
    return Report(
        model,
        split,
        len(cases),
        Counter(reason.code for reason in reasons),
        figures,
        plainest.positive,
        plainest.scores,
    )


def _matthews(confusion: np.ndarray) -> float:
    total, true, chosen = confusion.sum(), confusion.sum(1), confusion.sum(0)
    spread = math.sqrt(float(total**2 - chosen @ chosen) * float(total**2 - true @ true))
    return float(np.trace(confusion) * total - true @ chosen) / spread if spread else 0.0
