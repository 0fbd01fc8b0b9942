"""Any other bundle, from file to result. A published system races the model that it was compiled from."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import lungsdk
from engines import each_engine
from lungsdk.evaluation import evaluate
from lungsdk.system import System
from lungsdk_compile import compile_run
from lungsdk_compile.source import Source, read_run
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
    measure(bench, lungsdk.load(bundle), read_run(run))


def measure(bench: Bench, model: lungsdk.Model, source: Source | None = None) -> None:
    """Without data to read a case from, only the graph is timed, on the bundle's known input."""
    engines, name = each_engine(model), model.bundle.manifest["name"]
    if not isinstance(model, System) or not bench.data:
        known = model.bundle.known_inputs()
        bench.race(
            TABLE,
            f"{name}, graph alone",
            {title: partial(each.engine.run, known) for title, (each, _) in engines.items()},
        )
        return
    data = bench.data / DATA.get(type(model.step).__name__, "lidc-crops")
    case = next(filter(None, model.step.labelled(model.step.manifest(data).rows))).source
    rivals: dict[str, Any] = {title: partial(each.predict, case) for title, (each, _) in engines.items()}
    rivals |= {"As trained": partial(_as_trained, model, source, case)} if source else {}
    rows = bench.race(TABLE, name, rivals, weight=0.5)
    for title, (each, size) in engines.items():
        rows[title] |= {"MB": size, "AUC": evaluate(each, data, "test").to_dict()["figures"]["AUC"]["value"]}


def _as_trained(model: System, source: Source, case: Any) -> np.ndarray:
    """The same host step, then PyTorch and scikit-learn."""
    views = model.step.views(model.step.read(case), None)
    return np.concatenate([source.original(view.batch())["classes"] for view in views])
