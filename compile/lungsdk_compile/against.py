"""Which validation cases a new version decides differently from an old bundle."""

from pathlib import Path

import numpy as np

import lungsdk
from lungsdk.core.errors import CompileError
from lungsdk.writers.text import printable
from lungsdk_compile.gate import changed
from lungsdk_compile.run import each_case
from lungsdk_compile.source import Source
from lungsdk_runtimes import Tensors


def changes(source: Source, old_bundle: str | Path) -> str:
    """Both run in FP32, each at its own threshold, so that what shows is the model's change and no engine's."""
    old, new, cases = lungsdk.load(old_bundle, precision="fp32"), source.model, source.validation
    manifest = old.bundle.manifest
    inputs = old.task.adapt_inputs(cases.inputs) if manifest.task == new.task else {}
    shapes = {name: values.shape[1:] for name, values in inputs.items()}
    if manifest.labels != new.labels or shapes != {port.name: port.shape for port in manifest.inputs}:
        raise CompileError(f"{old_bundle} has another task, input or labels, so the two cannot be compared.")
    before, after = each_case(old.engine.run, inputs), source.reference

    def decision(outputs: Tensors, case: int, threshold: float) -> str:
        score = outputs["score"][case]
        first = f", {new.labels[outputs['classes'][case].argmax()]}" if "classes" in outputs else ""
        return f"{'flagged' if score >= threshold else 'not flagged'} ({score:.3f}{first})"

    differing = np.flatnonzero(changed(after, new.threshold, before, old.threshold)).tolist()
    lines = [f"Against {manifest.name} {manifest.version}, {len(differing)} of {len(cases.names)} cases change"]
    lines += [
        f"  {cases.names[case]} ({'positive' if cases.positive[case] else 'negative'}): "
        f"{decision(before, case, old.threshold)} -> {decision(after, case, new.threshold)}"
        for case in differing
    ]
    return "\n".join(map(printable, lines))
