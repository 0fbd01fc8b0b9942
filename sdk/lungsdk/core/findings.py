"""What a model finds in a case. Text, tables, pages and the structured report ask a finding, whatever its kind."""

from abc import ABC, abstractmethod
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar

MEASUREMENTS = ("diameter_mm", "volume_mm3", "mean_hu", "score", "size_mm")


@dataclass(frozen=True)
class Reason:
    """A stable `code`, and a `message` with the cause and the remedy."""

    code: str
    message: str


@dataclass(frozen=True)
class Finding(ABC):
    """A subclass is a frozen dataclass, whose fields are the finding's keys in JSON."""

    kind: ClassVar[str]
    # The keys that case ids and UIDs hash, in order. They stay fixed when a kind gains keys, and so do those.
    identifying: ClassVar[tuple[str, ...]]
    _classes: ClassVar[list[type["Finding"]]] = []

    def __init_subclass__(cls) -> None:
        Finding._classes.append(cls)

    @abstractmethod
    def __str__(self) -> str:
        """One line for a reader."""

    @property
    def region(self) -> list[int] | None:
        """x0, y0, x1, y1 in the input's own pixels, for a finding on one image."""
        return None

    @property
    def description(self) -> str | None:
        """Its place and size in a clinician's words, where the model knows the anatomy."""
        return None

    @property
    def click(self) -> list[float] | None:
        """The point that the user asked about (LPS, mm), for a finding in a volume."""
        return None

    @property
    def position(self) -> list[float] | None:
        """Where it lies (LPS, mm), for a finding in a volume."""
        return None

    @property
    def refusal(self) -> Reason | None:
        """Why it has no measurements."""
        return None

    def measurements(self) -> dict[str, float]:
        return {name: value for name in MEASUREMENTS if (value := getattr(self, name, None)) is not None}

    @staticmethod
    def kinds() -> list[type["Finding"]]:
        return Finding._classes

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "Finding":
        """JSON does not name a finding's kind, so its keys tell."""
        for kind in Finding._classes:
            known = {field.name for field in fields(kind)}
            required = {field.name for field in fields(kind) if field.default is MISSING}
            if required <= stored.keys() <= known:
                return kind(**with_reason(stored))
        raise ValueError(f"No kind of finding has the keys {', '.join(stored)}")


@dataclass(frozen=True)
class Mark(Finding):
    """A suspected nodule. `box` is x0, y0, x1, y1 in the input's own pixels, from the top left."""

    kind: ClassVar[str] = "mark"
    identifying: ClassVar[tuple[str, ...]] = ("box", "score")

    box: list[int]
    score: float

    def __str__(self) -> str:
        x0, y0, x1, y1 = self.box
        return f"{self.score:.3f} at x {x0}-{x1}, y {y0}-{y1}"

    @property
    def region(self) -> list[int]:
        return self.box


@dataclass(frozen=True)
class ChestMark(Mark):
    """A mark on a chest that a locator has found. `side` is the patient's, and `size_mm` the box's longer side."""

    side: str | None
    zone: str
    size_mm: float | None

    def __str__(self) -> str:
        return f"{super().__str__()}: {self.description}"

    @property
    def description(self) -> str:
        place = " ".join(filter(None, (self.side, self.zone, "zone")))
        return f"{place}, {self.size_mm:.0f} mm" if self.size_mm else place


@dataclass(frozen=True)
class Candidate(Mark):
    """An outlined spot on a CT slice, with its likeliest `label`. The diameter is that of a disc of its area."""

    kind = "candidate"
    identifying = ("box", "score", "label", "centroid", "diameter_mm", "perimeter_mm", "mean_hu", "eccentricity")

    label: str
    centroid: list[float]
    diameter_mm: float
    perimeter_mm: float
    mean_hu: int
    eccentricity: float

    def __str__(self) -> str:
        return f"{super().__str__()}: {self.label}, {self.diameter_mm} mm, {self.mean_hu} HU"


@dataclass(frozen=True)
class Nodule(Finding):
    """What was found `at` one point in CT. Positions are LPS, in mm. Unless `status` is `ok`, there is only a `reason`.

    `diameter_mm` is the longest axial diameter, and `score` the chance that radiologists would rate it malignant.
    """

    kind = "nodule"
    identifying = ("at", "status", "reason", "centre_mm", "diameter_mm", "volume_mm3", "mean_hu", "score", "flagged")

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
        place = ",".join(f"{value:g}" for value in self.position)
        if self.reason:
            return f"at {place}: not assessed ({self.reason.code})"
        return (
            f"at {place}: {self.diameter_mm} mm, {self.volume_mm3:.0f} mm3, {self.mean_hu} HU, "
            f"score {self.score:.3f}, {'flagged' if self.flagged else 'not flagged'}"
        )

    @property
    def click(self) -> list[float]:
        return self.at

    @property
    def position(self) -> list[float]:
        return self.centre_mm or self.at

    @property
    def refusal(self) -> Reason | None:
        return self.reason


def with_reason(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"reason": Reason(**stored["reason"])} if stored.get("reason") else stored
