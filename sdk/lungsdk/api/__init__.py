"""The Python API: `load` a model, and `combine` results."""

import os

from lungsdk.api.model import Model
from lungsdk.api.pairing import combine
from lungsdk.bundle import Bundle
from lungsdk.bundle.engine import EngineOptions
from lungsdk.core.errors import BundleError, LungSDKError
from lungsdk.tasks import TASKS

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
    if threshold is not None and not 0 <= threshold <= 1:
        raise LungSDKError(f"The threshold must lie between 0 and 1, not {threshold}.")
    bundle = Bundle.open(model)
    task = bundle.manifest.task
    if task not in TASKS:
        raise BundleError(f"The bundle {bundle.path} is for {task!r}, which this lungsdk cannot run. Upgrade lungsdk.")
    threshold = float(bundle.manifest.threshold if threshold is None else threshold)
    return Model(TASKS[task](bundle, EngineOptions(runtime, precision, threads), threshold))
