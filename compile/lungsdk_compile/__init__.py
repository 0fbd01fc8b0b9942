"""Turn a run, or a model of your own, into a bundle: export, quantise, gate and write."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import lungsdk_runtimes  # noqa: F401 (turns ONNX Runtime's telemetry off before anything here imports it)
from lungsdk.bundle import MANIFEST, Bundle, shipped_models
from lungsdk.core.errors import CompileError
from lungsdk_compile.artifacts import TARGETS
from lungsdk_compile.compiler import Compiled, attach_locator, compile_source
from lungsdk_compile.source import read_run

__all__ = ["TARGETS", "CompileError", "Compiled", "compile_model", "compile_run"]


def compile_run(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    version: str = "1",
    targets: Collection[str] = tuple(TARGETS),
    against: str | Path | None = None,
    locator: str | Path | None = None,
) -> Compiled:
    """What `lungsdk compile` does. FP32 ONNX is always made. `against` is an old bundle to compare with.

    An X-ray detector gets the `locator` of that bundle, by default the shipped one, or `none`. For that alone, `run`
    may be a bundle.
    """
    if Path(run, MANIFEST).exists() or (run in shipped_models() and not Path(run).exists()):
        return attach_locator(Bundle.open(run), Path(out), version, locator)
    return compile_source(read_run(Path(run)), Path(out), version, targets, against, locator)


def compile_model(
    model: Any,
    out: str | os.PathLike[str],
    *,
    calibration: Any,
    validation: tuple[Any, Any],
    head: Any = None,
    labels: Sequence[Any] | None = None,
    positive: Sequence[Any] | None = None,
    threshold: float = 0.5,
    name: str | None = None,
    version: str = "1",
    targets: Collection[str] = tuple(TARGETS),
    against: str | Path | None = None,
) -> Compiled:
    """Compile a fitted scikit-learn classifier, or a torch module that returns logits or features for a fitted `head`.

    `calibration` holds inputs (cases, ...) to calibrate INT8 on, and `validation` is (inputs, labels) of other cases
    for the gate. A case's score is the summed probability of the `positive` labels: by default, all but the first.
    """
    from lungsdk_compile.own import own_source

    if not 0 <= threshold <= 1:
        raise CompileError(f"The threshold must lie between 0 and 1, not {threshold}.")
    name = name or Path(out).resolve().name
    source = own_source(model, head, calibration, validation, labels, positive, name, float(threshold))
    return compile_source(source, Path(out), version, targets, against)
