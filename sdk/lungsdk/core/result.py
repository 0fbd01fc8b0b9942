"""What a model says about one case."""

from dataclasses import asdict, dataclass, field
from typing import Any

from lungsdk.core.findings import Finding, Reason, with_reason

SCORE_DECIMALS = 4
NOTICE = "Decision support, not a diagnosis"
type SourceUids = dict[str, str | None]


@dataclass(frozen=True, kw_only=True)
class Result:
    """`status` is `ok`, `not_assessed` or `error`. Unless it is `ok`, there is a `reason` and no `score`."""

    input: str | None
    status: str
    reason: Reason | None = None
    score: float | None = None
    flagged: bool | None = None
    findings: list[Any] = field(default_factory=list)
    corrections: list[str] = field(default_factory=list)  # of cropped, rotated, inverted and window
    classes: dict[str, float] | None = None
    parts: "dict[str, Result] | None" = None
    source: SourceUids | None = None
    model: dict[str, str]
    runtime: str
    precision: str
    device: str
    threshold: float
    skipped_files: int = 0
    files: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        if self.reason:
            return "not assessed"
        return "flagged" if self.flagged else "not flagged"

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Result":
        parts = stored.get("parts") and {name: cls.from_dict(part) for name, part in stored["parts"].items()}
        findings = list(map(Finding.from_dict, stored["findings"]))
        return cls(**with_reason(stored | {"findings": findings, "parts": parts}))

    def to_dict(self) -> dict[str, Any]:
        """The same object as a line of `lungsdk infer --format jsonl`."""
        return asdict(self)


def rounded_score(score: float) -> float:
    """Scores are rounded before they meet the threshold, so a result never disagrees with its own figures."""
    return round(float(score), SCORE_DECIMALS)
