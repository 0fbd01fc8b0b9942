"""Flag lung nodules offline. Decision support, not a cleared medical device.

model = lungsdk.load("cxr-nodule")
result = model.predict("film.dcm")
"""

import os

from lungsdk import classifier, ct, cxr, system
from lungsdk.bundle import Bundle
from lungsdk.errors import BundleError, DataError, EngineError, LungSDKError
from lungsdk.model import Model
from lungsdk.paired import combine
from lungsdk.result import Candidate, Mark, Nodule, Reason, Result
from lungsdk.volume import Volume

__version__ = "0.5.0"
__all__ = [
    "BundleError",
    "Candidate",
    "DataError",
    "EngineError",
    "LungSDKError",
    "Mark",
    "Model",
    "Nodule",
    "Reason",
    "Result",
    "Volume",
    "combine",
    "load",
]

_TASKS: dict[str, type[Model]] = {
    cxr.TASK: cxr.CxrModel,
    ct.TASK: ct.CtModel,
    classifier.TASK: classifier.Classifier,
    system.TASK: system.System,
}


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
    bundle = Bundle.open(model)
    task = bundle.manifest["task"]
    if task not in _TASKS:
        raise BundleError(f"The bundle {bundle.path} is for {task!r}, which this lungsdk cannot run. Upgrade lungsdk.")
    return _TASKS[task](bundle, runtime, precision, threshold, threads)
