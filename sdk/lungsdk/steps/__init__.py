"""Host steps: the preprocessing that no graph holds well. Training and inference both run these.

A bundle names its step and that step's settings. The step turns a case into one or more views, the graph classifies
each, and the step makes one answer of them.
"""

import pkgutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from lungsdk.errors import BundleError, LungSDKError
from lungsdk.manifest import Manifest
from lungsdk.readers.plane import Picture, read_plane
from lungsdk.tables import Row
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
class Labelled:
    """A row of a data set: what to read, and the `sizes` that a size-only baseline would go by."""

    source: Any
    label: str
    mask: Path | None = None
    sizes: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    """A subclass's fields are its settings."""

    takes_mask: ClassVar[bool] = False
    takes_point: ClassVar[bool] = False  # in a CT series, around which a crop is cut

    def read(self, source: Any) -> Picture:
        return read_plane(source)

    def views(self, picture: Picture, mask: np.ndarray | None) -> list[View]:
        raise NotImplementedError

    def answer(self, chances: np.ndarray) -> np.ndarray:
        """The case's probabilities, from those (views, labels) of its views."""
        return chances.mean(0)

    def manifest(self, data: Path) -> Manifest:
        return Manifest.read(data)

    def labelled(self, rows: list[Row]) -> list[Labelled | None]:
        """None for a row that is not for this model, such as an undecided nodule."""
        return [
            Labelled(
                row.file("file"), self.label(row), row.file("mask") if self.takes_mask and row.get("mask") else None
            )
            for row in rows
        ]

    def label(self, row: Row) -> str:
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        return {"step": type(self).__name__, "settings": asdict(self)}


def make_step(host: dict[str, Any]) -> Step:
    if host["step"] not in STEPS:
        raise BundleError(f"This lungsdk has no host step {host['step']!r}. Upgrade lungsdk.")
    try:
        return pkgutil.resolve_name(f"{__name__}.{STEPS[host['step']]}:{host['step']}")(**host["settings"])
    except ModuleNotFoundError as error:
        raise LungSDKError(
            f'This bundle\'s preprocessing needs {error.name}. In a clone of lungsdk, run: pip install ".[steps]"'
        ) from error


def centred(image: np.ndarray, centre: np.ndarray, side: int, fill: float) -> np.ndarray:
    """The square around `centre` (row, column), with `fill` where it leaves the image."""
    start = np.floor(centre - (side - 1) / 2 + 0.5).astype(int)
    low, high = start.clip(0, image.shape), (start + side).clip(0, image.shape)
    square = np.full((side, side), fill, image.dtype)
    square[tuple(map(slice, low - start, high - start))] = image[tuple(map(slice, low, high))]
    return square


def middle(image: np.ndarray) -> np.ndarray:
    return (np.array(image.shape) - 1) / 2
