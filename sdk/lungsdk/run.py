"""The run folder, which `train` writes and `compile` reads. docs/training.md gives the format."""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lungsdk.errors import DataError
from lungsdk.outputs import write_whole
from lungsdk_runtimes import Tensors

FORMAT_VERSION = 1
DESCRIPTION = "run.json"
WEIGHTS = "model.safetensors"
HEAD = "head.skops"
CALIBRATION, VALIDATION, KNOWN = "calibration.npz", "validation.npz", "known.npz"


@dataclass(frozen=True)
class Cases:
    """A graph's `inputs` by name, each with one row for each case, which cases are `positive`, and their `names`."""

    inputs: Tensors
    positive: np.ndarray
    names: np.ndarray

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"positive": self.positive, "names": self.names, **self.inputs}
        np.savez(path, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Cases":
        try:
            with np.load(path) as arrays:
                inputs = dict(arrays)
            return cls(inputs, inputs.pop("positive"), inputs.pop("names"))
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise DataError(f"{path} is missing or damaged. Repeat the train command to write it again.") from error


def split_cases(inputs: Tensors) -> Iterator[Tensors]:
    """Each case as a batch of one."""
    for case in range(len(next(iter(inputs.values())))):
        yield {name: values[case : case + 1] for name, values in inputs.items()}


def each_case(graph: Callable[[Tensors], Mapping[str, Any]], inputs: Tensors) -> Tensors:
    """Run `graph` on one case at a time, as the SDK does, and join the outputs."""
    outputs = [graph(case) for case in split_cases(inputs)]
    return {name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}


def write_description(folder: Path, description: dict[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **description}, indent=1)
    write_whole(folder / DESCRIPTION, f"{text}\n".encode(), private=False)


def read_description(folder: Path) -> dict[str, Any]:
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        newer = description["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise DataError(f"{folder} is not a finished run: it has no readable {DESCRIPTION}.") from error
    if newer:
        raise DataError(f"The run {folder} is from a newer lungsdk. Upgrade lungsdk.")
    return description
