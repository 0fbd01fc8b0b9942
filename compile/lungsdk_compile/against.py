"""Which validation cases a new version decides differently from an old bundle."""

from pathlib import Path

import numpy as np

import lungsdk
from lungsdk.cxr import CxrModel
from lungsdk.errors import CompileError
from lungsdk.film import resized
from lungsdk.formats import printable
from lungsdk.run import each_case
from lungsdk_compile.gate import changed
from lungsdk_compile.source import Source
from lungsdk_runtimes import Tensors


def changes(source: Source, old_bundle: str | Path) -> str:
    """Both run in FP32, each at its own threshold, so that what shows is the model's change and no engine's."""
    old, new, cases = lungsdk.load(old_bundle, precision="fp32"), source.description, source.validation
    manifest = old.bundle.manifest
    inputs = cases.inputs
    if isinstance(old, CxrModel) and new["task"] == manifest["task"]:
        inputs = {"film": np.stack([resized(film, old.grid)[None] for film in inputs["film"][:, 0]])}
    shapes = {port["name"]: tuple(port["shape"]) for port in manifest["inputs"]}
    if (manifest["task"], manifest["labels"]) != (new["task"], new["labels"]) or shapes != {
        name: values.shape[1:] for name, values in inputs.items()
    }:
        raise CompileError(f"{old_bundle} has another task, input or labels, so the two cannot be compared.")
    before, after = each_case(old.engine.run, inputs), each_case(source.original, cases.inputs)

    def decision(outputs: Tensors, case: int, threshold: float) -> str:
        score = outputs["score"][case]
        first = f", {new['labels'][outputs['classes'][case].argmax()]}" if "classes" in outputs else ""
        return f"{'flagged' if score >= threshold else 'not flagged'} ({score:.3f}{first})"

    differing = np.flatnonzero(changed(after, new["threshold"], before, old.threshold)).tolist()
    lines = [f"Against {manifest['name']} {manifest['version']}, {len(differing)} of {len(cases.names)} cases change"]
    lines += [
        f"  {cases.names[case]} ({'positive' if cases.positive[case] else 'negative'}): "
        f"{decision(before, case, old.threshold)} -> {decision(after, case, new['threshold'])}"
        for case in differing
    ]
    return "\n".join(map(printable, lines))
