"""What a recipe returns, and saving it as a run."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import skops.io
import torch
from matplotlib.figure import Figure
from safetensors.torch import save
from torch import nn

from lungsdk.bundle import FIRST
from lungsdk.bundle.manifest import Credit, ModelInfo, OperatingPoint
from lungsdk.core.files import write_whole
from lungsdk.evaluation.classes import Answers
from lungsdk_compile import run
from lungsdk_compile.head import export_trained
from lungsdk_runtimes import Tensors


@dataclass(frozen=True)
class Section:
    """The answers that one protocol gave, with a `note` on what they are."""

    title: str
    labels: list[str]
    answers: Answers
    note: str = ""

    @cached_property
    def figures(self) -> dict[str, dict[str, float]]:
        return {name: asdict(figure) for name, figure in self.answers.figures().items() if figure}

    @classmethod
    def binary(
        cls,
        title: str,
        labels: list[str],
        positive: np.ndarray,
        scores: np.ndarray,
        patients: list[str],
        threshold: float,
    ) -> "Section":
        probabilities, sizes = np.column_stack([1 - scores, scores]), [dict[str, float]()] * len(patients)
        return cls(
            title,
            labels,
            Answers(positive.astype(int), probabilities, np.array(patients), sizes, np.array([False, True]), threshold),
        )


@dataclass(frozen=True, kw_only=True)
class Trained:
    """`network` is built from `arguments`, and takes its inputs by name.

    It returns a dict with `score`, or else with the `values` that a fitted `head` classifies.
    """

    network: nn.Module
    task: str
    labels: list[str]
    threshold: float
    operating_points: list[OperatingPoint]
    credits: list[Credit]
    quantised: list[str]  # submodules whose convolutions run in INT8
    known_inputs: Tensors  # one synthetic case
    known_outputs: list[str]  # outputs by which an engine is checked
    calibration: run.Cases  # from `train`
    validation: run.Cases  # from `val`
    sections: list[Section]  # of the report
    pictures: dict[str, Figure] = field(default_factory=dict)
    arguments: dict[str, Any] = field(default_factory=dict)
    head: Any = None
    first: "Trained | None" = None  # a cascade's first model
    described: dict[str, Any] = field(default_factory=dict)  # further fields of `ModelInfo`

    def save(self, folder: Path, training: dict[str, Any]) -> None:
        model = ModelInfo(
            name=training["recipe"],
            task=self.task,
            labels=self.labels,
            threshold=self.threshold,
            operating_points=self.operating_points,
            data=self.credits,
            training=training,
            **self.described,
        )
        known = {name: values.astype(np.float32)[None] for name, values in self.known_inputs.items()}
        graph, trained = export_trained(self.network.eval(), self.head, model, known)
        write_whole(folder / run.GRAPH, graph.SerializeToString())
        weights = {name: value.contiguous() for name, value in self.network.state_dict().items()}
        write_whole(folder / run.WEIGHTS, save(weights))
        if self.head is not None:
            write_whole(folder / run.HEAD, skops.io.dumps(self.head))
        if self.first:
            self.first.save(folder / FIRST, training | {"recipe": f"{training['recipe']}-{FIRST}"})
        run.Cases(known, np.array([True]), np.array(["known"])).save(folder / run.KNOWN)
        self.calibration.save(folder / run.CALIBRATION)
        self.validation.save(folder / run.VALIDATION)
        run.save_arrays(folder / run.REFERENCE, run.gated_outputs(trained, self.validation))
        reference = {name: trained(known)[name].ravel().tolist() for name in self.known_outputs}
        description = run.Description(
            model=model, arguments=self.arguments, quantised=self.quantised, reference=reference
        )
        run.write_description(folder, description)


@torch.no_grad()
def predict(network: nn.Module, inputs: Tensors) -> Tensors:
    network.eval()
    return run.each_case(
        lambda case: network(**{name: torch.from_numpy(value) for name, value in case.items()}), inputs
    )
