"""The `classification` task: an array in, a probability for each label out. Users' own models compile to it."""

import os
from typing import Any

import numpy as np

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.core.result import rounded_score
from lungsdk.tasks.base import Assessment, CaseKind, Task


class Classification(Task[None]):
    name = "classification"
    case = CaseKind.ARRAY

    def assess(self, source: Any) -> Assessment[None]:
        """`source` is numbers in the shape that the model was compiled for, or a `.npy` file of them."""
        try:
            outputs = self.engine.run({"input": self._case(source)[None]})
            if not np.isfinite(outputs["classes"]).all():
                raise Refusal("invalid_input", "The values are too large for this model")
        except Refusal as refusal:
            return Assessment(source, self.refused(source, refusal))
        classes = dict(zip(self.manifest.labels, map(rounded_score, outputs["classes"][0]), strict=True))
        return Assessment(source, self.scored(source, outputs["score"][0], classes=classes))

    def _case(self, source: Any) -> np.ndarray:
        shape = self.manifest.inputs[0].shape
        if isinstance(source, str | os.PathLike):
            if not os.fspath(source).lower().endswith(".npy"):
                raise Refusal("invalid_input", "This model reads .npy files only")
            with refusing_damage():
                source = np.load(source, mmap_mode="r")
        try:
            case = np.ascontiguousarray(source, np.float32) if np.shape(source) == shape else None
        except (TypeError, ValueError):
            case = None
        if case is None or not np.isfinite(case).all():
            raise Refusal("invalid_input", f"This model takes finite numbers shaped {shape}")
        return case
