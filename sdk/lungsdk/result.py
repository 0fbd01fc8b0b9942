"""What a model says about one case."""

from dataclasses import asdict, dataclass, field
from typing import Any

SCORE_DECIMALS = 4


@dataclass(frozen=True)
class Reason:
    """A stable `code`, and a `message` with the cause and the remedy."""

    code: str
    message: str


@dataclass(frozen=True)
class Mark:
    """A suspected nodule. `box` is x0, y0, x1, y1 in the input's own pixels, from the top left."""

    box: list[int]
    score: float

    def __str__(self) -> str:
        x0, y0, x1, y1 = self.box
        return f"{self.score:.3f} at x {x0}-{x1}, y {y0}-{y1}"


@dataclass(frozen=True)
class Candidate(Mark):
    """An outlined spot on a CT slice, with its likeliest `label`. The diameter is that of a disc of its area."""

    label: str
    centroid: list[float]
    diameter_mm: float
    perimeter_mm: float
    mean_hu: int
    eccentricity: float

    def __str__(self) -> str:
        return f"{super().__str__()}: {self.label}, {self.diameter_mm} mm, {self.mean_hu} HU"


@dataclass(frozen=True)
class Nodule:
    """What was found `at` one point in CT. Positions are LPS, in mm. Unless `status` is `ok`, there is only a `reason`.

    `diameter_mm` is the longest axial diameter, and `score` the chance that radiologists would rate it malignant.
    """

    at: list[float]
    status: str
    reason: Reason | None = None
    centre_mm: list[float] | None = None
    diameter_mm: float | None = None
    volume_mm3: float | None = None
    mean_hu: int | None = None
    score: float | None = None
    flagged: bool | None = None

    def __str__(self) -> str:
        place = ",".join(f"{value:g}" for value in self.centre_mm or self.at)
        if self.reason:
            return f"at {place}: not assessed ({self.reason.code})"
        return (
            f"at {place}: {self.diameter_mm} mm, {self.volume_mm3:.0f} mm3, {self.mean_hu} HU, "
            f"score {self.score:.3f}, {'flagged' if self.flagged else 'not flagged'}"
        )


@dataclass(frozen=True, kw_only=True)
class Result:
    """`status` is `ok`, `not_assessed` or `error`. Unless it is `ok`, there is a `reason` and no `score`."""

    input: str | None
    status: str
    reason: Reason | None = None
    score: float | None = None
    flagged: bool | None = None
    findings: list[Any] = field(default_factory=list)
    classes: dict[str, float] | None = None
    parts: "dict[str, Result] | None" = None
    source: dict[str, str | None] | None = None
    model: dict[str, str]
    runtime: str
    precision: str
    device: str
    threshold: float
    skipped_files: int = 0
    files: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return "not assessed" if self.reason else "flagged" if self.flagged else "not flagged"

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Result":
        parts = stored.get("parts") and {name: cls.from_dict(part) for name, part in stored["parts"].items()}
        return cls(**_with_reason(stored | {"findings": list(map(_finding, stored["findings"])), "parts": parts}))

    def to_dict(self) -> dict[str, Any]:
        """The same object as a line of `lungsdk infer --format jsonl`."""
        return asdict(self)


def _with_reason(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"reason": stored["reason"] and Reason(**stored["reason"])}


def _finding(stored: dict[str, Any]) -> Mark | Nodule:
    return Nodule(**_with_reason(stored)) if "at" in stored else (Candidate if "label" in stored else Mark)(**stored)


def rounded_score(score: float) -> float:
    """Scores are rounded before they meet the threshold, so a result never disagrees with its own figures."""
    return round(float(score), SCORE_DECIMALS)
