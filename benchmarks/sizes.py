"""The two sizes of the X-ray model: what each millisecond buys."""

from functools import partial

import numpy as np

import lungsdk
import peers
from engines import each_engine
from films import TXV
from lungsdk.cli import demo_film
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.evaluation.metrics import auc
from timing import Bench

SMALL, LARGE = "cxr-nodule", "cxr-nodule-large"


def measure(bench: Bench) -> None:
    """Each on the engine that `auto` picks."""
    models = {name: next(iter(each_engine(lungsdk.load(name)).values())) for name in (SMALL, LARGE)}
    rivals = {name: partial(model.predict, demo_film()) for name, (model, _) in models.items()}
    rivals[TXV] = partial(peers.torchxrayvision(), demo_film())
    rows = bench.race("The two sizes", "The demo film", rivals, weight=3)
    for name, (model, megabytes) in models.items():
        rows[name]["MB"] = megabytes
        if bench.data and (bench.data / "nih-all").is_dir():
            rows[name]["AUC"] = _auc_by_the_panel(model, LabelledSet.read(bench.data / "nih-all"))


def _auc_by_the_panel(model: lungsdk.Model, labelled: LabelledSet) -> float:
    rows = [row for row in labelled.in_split("val") + labelled.in_split("test") if row.get("expert_label")]
    scores = np.array([result.score for result in model.predict_many(row.file("file") for row in rows)], float)
    positive, assessed = np.array([row.number("expert_label") == 1 for row in rows]), ~np.isnan(scores)
    return auc(positive[assessed], scores[assessed])
