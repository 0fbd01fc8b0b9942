"""The Python API: `load` a model, and `combine` results."""

import os

from lungsdk.api.model import Model, prepare
from lungsdk.api.pairing import combine
from lungsdk.bundle.engine import EngineOptions

__all__ = ["Model", "combine", "load"]


def load(
    model: str | os.PathLike[str] = "cxr-nodule",
    *,
    runtime: str = "auto",
    precision: str = "auto",
    threshold: float | None = None,
    threads: int | None = None,
) -> Model:
    """Open a shipped model by name, or a bundle folder.

    `auto` takes the fastest runtime and precision that are installed and give the bundle's known answer here.
    One that is named is used or refused with `EngineError`. `threshold` defaults to the bundle's own, and
    `threads` to every core.
    """
    return prepare(model, threshold)(EngineOptions(runtime, precision, threads))
