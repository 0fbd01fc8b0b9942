"""The gate: an artifact must give the trained model's answers, case by case."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from lungsdk.metrics import auc

MAX_FLAGS_CHANGED = 0.02
MAX_DRIFT_P95 = 0.04
MAX_AUC_DROP = 0.01


@dataclass(frozen=True)
class Quality:
    cases: int
    flags_changed: float
    drift_p95: float
    auc: float
    auc_drop: float

    @classmethod
    def measure(cls, scores: np.ndarray, reference: np.ndarray, positive: np.ndarray, threshold: float) -> "Quality":
        return cls(
            cases=len(scores),
            flags_changed=float(((scores >= threshold) != (reference >= threshold)).mean()),
            drift_p95=float(np.percentile(np.abs(scores - reference), 95)),
            auc=auc(positive, scores),
            auc_drop=auc(positive, reference) - auc(positive, scores),
        )

    @property
    def passed(self) -> bool:
        return (
            self.flags_changed <= MAX_FLAGS_CHANGED
            and self.drift_p95 <= MAX_DRIFT_P95
            and self.auc_drop <= MAX_AUC_DROP
        )

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, **{name: round(value, 5) for name, value in asdict(self).items()}}
