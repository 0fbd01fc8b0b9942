"""The run folder, which `train` writes and `compile` reads. docs/training.md gives the format."""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from lungsdk.bundle.manifest import ModelInfo
from lungsdk.core.errors import DataError
from lungsdk.core.files import write_whole, writing_whole
from lungsdk_runtimes import Tensors

FORMAT_VERSION = 2
DESCRIPTION = "run.json"
GRAPH = "model.onnx"
WEIGHTS = "model.safetensors"
HEAD = "head.skops"
CALIBRATION, VALIDATION, KNOWN, REFERENCE = "calibration.npz", "validation.npz", "known.npz", "reference.npz"
GATED_OUTPUTS = ("score", "classes")


class Description(Struct, frozen=True, kw_only=True):
    model: ModelInfo
    arguments: dict[str, Any]  # that the recipe built its network with
    quantised: list[str]  # modules whose convolutions may lose precision
    reference: dict[str, list[float]]  # the trained model's outputs for the known case


@dataclass(frozen=True)
class Cases:
    """A graph's `inputs` by name, each with one row for each case, which cases are `positive`, and their `names`."""

    inputs: Tensors
    positive: np.ndarray
    names: np.ndarray

    def save(self, path: Path) -> None:
        save_arrays(path, {"positive": self.positive, "names": self.names, **self.inputs})

    @classmethod
    def load(cls, path: Path) -> "Cases":
        inputs = load_arrays(path, "positive", "names")
        return cls(inputs, inputs.pop("positive"), inputs.pop("names"))


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """For its owner only, since these may be patients' images."""
    with writing_whole(path) as file:
        np.savez(file, **arrays)


def load_arrays(path: Path, *required: str) -> Tensors:
    try:
        with np.load(path) as arrays:
            return {name: arrays[name] for name in (*arrays, *required)}
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise damaged(path) from error


def damaged(path: Path) -> DataError:
    return DataError(f"{path} is missing or damaged. Repeat the train command to write it again.")


def split_cases(inputs: Tensors) -> Iterator[Tensors]:
    """Each case as a batch of one."""
    for case in range(len(next(iter(inputs.values())))):
        yield {name: values[case : case + 1] for name, values in inputs.items()}


def each_case(graph: Callable[[Tensors], Mapping[str, Any]], inputs: Tensors) -> Tensors:
    """Run `graph` on one case at a time, as the SDK does, and join the outputs."""
    outputs = [graph(case) for case in split_cases(inputs)]
    return {name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}


def gated_outputs(model: Callable[[Tensors], Mapping[str, Any]], cases: Cases) -> Tensors:
    """What the gate holds every artifact to."""
    return {name: values for name, values in each_case(model, cases.inputs).items() if name in GATED_OUTPUTS}


def write_description(folder: Path, description: Description) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **msgspec.to_builtins(description)}, indent=1)
    write_whole(folder / DESCRIPTION, f"{text}\n".encode(), private=False)


def read_description(folder: Path) -> dict[str, Any]:
    """As it is stored, in any format that this lungsdk reads."""
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        newer = description["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise DataError(f"{folder} is not a finished run: it has no readable {DESCRIPTION}.") from error
    if newer:
        raise DataError(f"The run {folder} is from a newer lungsdk. Upgrade lungsdk.")
    return description
