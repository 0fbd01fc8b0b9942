"""Host steps: the preprocessing that no graph holds well. Training and inference both run these.

A bundle names its step and that step's settings. The step turns a case into one or more views, the graph classifies
each, and the step makes one answer of them.
"""

import pkgutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from lungsdk.bundle.manifest import HostStep
from lungsdk.core.errors import BundleError, needing_extra
from lungsdk.datasets.labelled_set import LabelledCase, LabelledSet
from lungsdk.readers.plane import Picture, read_plane
from lungsdk.tables import Row
from lungsdk.tasks.base import CaseKind
from lungsdk_runtimes import Tensors

STEPS = {
    "Candidates": "candidates",
    "ClinicalRow": "clinical",
    "GrownRegion": "crops",
    "MaskedCrop": "crops",
    "Patches": "patches",
    "Radiomics": "radiomics",
    "SmallSlice": "subtype",
    "WholeSlice": "candidates",
}


@dataclass(frozen=True)
class View:
    """One run of the graph. `inputs` have no batch axis, and may be bytes to save memory."""

    inputs: Tensors
    region: dict[str, Any] = field(default_factory=dict)  # what was measured, where the view is of one candidate

    def batch(self) -> Tensors:
        return {name: values.astype(np.float32, order="C")[None] for name, values in self.inputs.items()}


@dataclass(frozen=True)
class Step:
    """A subclass's fields are its settings."""

    case: ClassVar[CaseKind] = CaseKind.IMAGE
    # Which of `mask`, `at` and `series` it takes. The last two name a point in a CT series, where a crop is cut.
    options: ClassVar[frozenset[str]] = frozenset()

    def cases_in(self, source: Any) -> list[Any]:
        return [source]

    def read(self, source: Any) -> Picture:
        return read_plane(source)

    def views(self, picture: Picture, mask: np.ndarray | None) -> list[View]:
        raise NotImplementedError

    def answer(self, probabilities: np.ndarray) -> np.ndarray:
        """The case's probabilities, from those (views, labels) of its views."""
        return probabilities.mean(0)

    def labelled_set(self, data: Path) -> LabelledSet:
        return LabelledSet.read(data)

    def labelled(self, rows: list[Row]) -> list[LabelledCase | None]:
        """None for a row that is not for this model, such as an undecided nodule."""
        cases: list[LabelledCase | None] = []
        for row in rows:
            mask = row.file("mask") if "mask" in self.options and row.get("mask") else None
            cases.append(LabelledCase(row.file("file"), self.label(row), mask))
        return cases

    def label(self, row: Row) -> str:
        raise NotImplementedError

    def describe(self) -> HostStep:
        return HostStep(type(self).__name__, asdict(self))


def make_step(host: HostStep) -> Step:
    if host.step not in STEPS:
        raise BundleError(f"This lungsdk has no host step {host.step!r}. Upgrade lungsdk.")
    with needing_extra("steps", "This bundle's preprocessing"):
        return pkgutil.resolve_name(f"{__name__}.{STEPS[host.step]}:{host.step}")(**host.settings)


def centred(image: np.ndarray, centre: np.ndarray, side: int, fill: float) -> np.ndarray:
    """The square around `centre` (row, column), with `fill` where it leaves the image."""
    start = np.floor(centre - (side - 1) / 2 + 0.5).astype(int)
    low, high = start.clip(0, image.shape), (start + side).clip(0, image.shape)
    square = np.full((side, side), fill, image.dtype)
    square[tuple(map(slice, low - start, high - start))] = image[tuple(map(slice, low, high))]
    return square


def middle(image: np.ndarray) -> np.ndarray:
    return (np.array(image.shape) - 1) / 2
