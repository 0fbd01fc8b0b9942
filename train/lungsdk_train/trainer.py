"""A run in the making: its folder, the command that began it, and its stages' learning curves."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from lungsdk.core.errors import DataError
from lungsdk.core.files import write_whole
from lungsdk.core.identity import sha256
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk_train.loop import Stage, fit


class Trainer:
    """Only the command that began a run may resume it."""

    def __init__(self, folder: Path, training: dict[str, Any]) -> None:
        self.folder, self.seed, self._command = folder, training["seed"], training
        self.curves: dict[str, np.ndarray] = {}
        self._record = folder / "checkpoints/command.json"

    def begin(self, labelled: LabelledSet) -> None:
        listing = sha256(labelled.path.read_bytes()) if labelled.path.is_file() else labelled.digest
        self._command = self._command | {"manifest": listing}
        if self._record.exists():
            if not json.loads(self._record.read_bytes()).items() <= self._command.items():
                raise DataError(f"{self.folder} holds a run with other data or options. Choose another --out.")
        elif self.folder.exists() and any(self.folder.iterdir()):
            raise DataError(f"{self.folder} is not empty, and holds no run to resume. Choose another --out.")

    def claim(self) -> None:
        """Called once the data has proved usable, so that a corrected command may have the same --out."""
        if not self._record.exists():
            write_whole(self._record, json.dumps(self._command).encode())

    def fit(self, stage: Stage) -> None:
        self.claim()
        self.curves[stage.name] = fit(stage, self._record.parent, self.seed)
