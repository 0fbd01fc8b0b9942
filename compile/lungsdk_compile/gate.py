"""The gate: an artifact must give the trained model's answers, case by case."""

from dataclasses import asdict, dataclass

import numpy as np

from lungsdk.bundle.manifest import Trial
from lungsdk.evaluation.metrics import auc
from lungsdk_runtimes import Tensors

MAX_FLAGS_CHANGED = 0.02
MAX_DRIFT_P95 = 0.04
MAX_AUC_DROP = 0.01
MAX_CORNER_DRIFT_P95 = 0.01  # of the picture's side, for the chests that a locator finds


@dataclass(frozen=True)
class Quality:
    cases: int
    flags_changed: float
    drift_p95: float
    auc: float
    auc_drop: float

    @classmethod
    def measure(cls, outputs: Tensors, reference: Tensors, positive: np.ndarray, threshold: float) -> "Quality":
        return cls(
            cases=len(positive),
            flags_changed=float(changed(outputs, threshold, reference, threshold).mean()),
            drift_p95=float(np.percentile(drifts(outputs, reference), 95)),
            auc=auc(positive, outputs["score"]),
            auc_drop=auc(positive, reference["score"]) - auc(positive, outputs["score"]),
        )

    @property
    def passed(self) -> bool:
        return (
            self.flags_changed <= MAX_FLAGS_CHANGED
            and self.drift_p95 <= MAX_DRIFT_P95
            and self.auc_drop <= MAX_AUC_DROP
        )

    def as_trial(self, measured_on: str, milliseconds: float | None) -> Trial:
        figures = {name: round(value, 5) for name, value in asdict(self).items()}
        return Trial(passed=self.passed, **figures, measured_on=measured_on, milliseconds=milliseconds)


def drifts(outputs: Tensors, reference: Tensors) -> np.ndarray:
    """For each case, the largest change in its score or a class's probability. What is not a number counts as 1."""
    changes = [np.abs(outputs[name] - reference[name]) for name in ("score", "classes") if name in reference]
    if "corners" in reference:
        moves = np.abs(outputs["corners"] - reference["corners"]).max((1, 2))
        changes.append(moves * (reference["score"] >= 0.5) * MAX_DRIFT_P95 / MAX_CORNER_DRIFT_P95)
    return np.nan_to_num(np.column_stack(changes).max(1), nan=1, posinf=1)


def changed(outputs: Tensors, threshold: float, reference: Tensors, reference_threshold: float) -> np.ndarray:
    """Which cases get another flag or, among more than two classes, another first choice."""
    differs = (outputs["score"] >= threshold) != (reference["score"] >= reference_threshold)
    if "classes" in reference and reference["classes"].shape[1] > 2:
        differs |= outputs["classes"].round(5).argmax(1) != reference["classes"].round(5).argmax(1)
    return differs
