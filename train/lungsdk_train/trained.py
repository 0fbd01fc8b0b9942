"""What a recipe returns, and saving it as a run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

from lungsdk import run
from lungsdk_runtimes import Tensors


@dataclass(frozen=True, kw_only=True)
class Trained:
    """`network` is built with no arguments, takes its inputs by name, and returns a dict with `score`."""

    network: nn.Module
    task: str
    labels: list[str]
    threshold: float
    operating_points: list[dict[str, float]]
    credits: list[dict[str, str]]
    quantised: list[str]  # submodules whose convolutions run in INT8
    known_inputs: Tensors  # one synthetic case
    known_outputs: list[str]  # outputs by which an engine is checked
    calibration: run.Cases  # from `train`
    validation: run.Cases  # from `val`

    def save(self, folder: Path, training: dict[str, Any]) -> None:
        known = {name: values.astype(np.float32)[None] for name, values in self.known_inputs.items()}
        reference = predict(self.network, known)
        save_file({name: value.contiguous() for name, value in self.network.state_dict().items()}, folder / run.WEIGHTS)
        run.Cases(known, np.array([True]), np.array(["known"])).save(folder / run.KNOWN)
        self.calibration.save(folder / run.CALIBRATION)
        self.validation.save(folder / run.VALIDATION)
        run.write_description(
            folder,
            {
                "model": {
                    "name": training["recipe"],
                    "task": self.task,
                    "labels": self.labels,
                    "threshold": self.threshold,
                    "operating_points": self.operating_points,
                    "data": self.credits,
                },
                "training": training,
                "network": f"{type(self.network).__module__}:{type(self.network).__name__}",
                "quantised": self.quantised,
                "reference": {name: reference[name].ravel().tolist() for name in self.known_outputs},
            },
        )


@torch.no_grad()
def predict(network: nn.Module, inputs: Tensors) -> Tensors:
    network.eval()
    return run.each_case(
        lambda case: network(**{name: torch.from_numpy(value) for name, value in case.items()}), inputs
    )
