"""The `classification` task: an array in, a probability for each label out. Users' own models compile to it."""

import os
from typing import Any

import numpy as np

from lungsdk.errors import Refusal, refusing_damage
from lungsdk.model import Model
from lungsdk.result import Result, rounded_score

TASK = "classification"


class Classifier(Model):
    def predict(self, source: Any) -> Result:  # type: ignore[override]
        """Classify one case: numbers in the shape that the model was compiled for, or a `.npy` file of them."""
        try:
            outputs = self.engine.run({"input": self._case(source)[None]})
            if not np.isfinite(outputs["classes"]).all():
                raise Refusal("invalid_input", "The values are too large for this model")
        except Refusal as refusal:
            return self.refused(source, refusal)
        classes = dict(zip(self.bundle.manifest["labels"], map(rounded_score, outputs["classes"][0]), strict=True))
        score = rounded_score(outputs["score"][0])
        return self._result(source, status="ok", score=score, flagged=score >= self.threshold, classes=classes)

    def _case(self, source: Any) -> np.ndarray:
        shape = tuple(self.bundle.manifest["inputs"][0]["shape"])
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
