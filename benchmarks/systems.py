"""Any other bundle, from file to result. A published system races the model that it was compiled from."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import lungsdk
from engines import each_engine
from lungsdk.tasks.prepared.steps import Step, make_step
from lungsdk_compile import compile_run
from lungsdk_runtimes import Session
from lungsdk_train.systems.restoring import as_trained
from timing import Bench

TABLE = "Other models"
DATA = {
    "Candidates": "lidc-slices",
    "WholeSlice": "lidc-slices",
    "Patches": "nih-cxr",
    "SmallSlice": "ct-subtype",
    "ClinicalRow": "clinical",
}


def measure_run(bench: Bench, run: Path) -> None:
    bundle = compile_run(run, bench.folder / f"bundle-{run.name}", targets=["onnx-int8"]).path
    measure(bench, lungsdk.load(bundle), as_trained(run))


def measure(bench: Bench, model: lungsdk.Model, trained: Session | None = None) -> None:
    """Without data to read a case from, only the graph is timed, on the bundle's known input."""
    engines, name, host = each_engine(model), model.bundle.manifest.name, model.bundle.manifest.host
    if not host or not bench.data:
        known = model.bundle.known_inputs()
        bench.race(
            TABLE,
            f"{name}, graph alone",
            {title: partial(each.engine.run, known) for title, (each, _) in engines.items()},
        )
        return
    step, data = make_step(host), bench.data / DATA.get(host.step, "lidc-crops")
    case = next(filter(None, step.labelled(step.labelled_set(data).rows))).source
    rivals: dict[str, Any] = {title: partial(each.predict, case) for title, (each, _) in engines.items()}
    rivals |= {"As trained": partial(_as_trained, step, trained, case)} if trained else {}
    rows = bench.race(TABLE, name, rivals, weight=0.5)
    for title, (each, size) in engines.items():
        rows[title] |= {"MB": size, "AUC": each.task.evaluate(data, "test").to_dict()["figures"]["AUC"]["value"]}


def _as_trained(step: Step, trained: Session, case: Any) -> np.ndarray:
    """The same host step, then PyTorch and scikit-learn."""
    views = step.views(step.read(case), None)
    return np.concatenate([trained(view.batch())["classes"] for view in views])
