"""A network's `values`, or the input itself, through a fitted estimator to `classes` and `score`."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import skops.io
from torch import nn

from lungsdk.bundle.manifest import ModelInfo
from lungsdk.core.errors import DataError
from lungsdk_compile.estimators import add_estimator
from lungsdk_compile.export import as_session, export
from lungsdk_compile.graph import Graph, port
from lungsdk_runtimes import Session, Tensors

# What our recipes' heads hold beyond the types that skops trusts. A run that holds any other is refused.
TRUSTED_TYPES = [
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
]


def with_head(
    network: nn.Module | None, estimator: Any, known: Tensors, flagging: np.ndarray, used_as: type = np.float32
) -> tuple[onnx.ModelProto, Session]:
    """The graph, and the model that it was made from. Without an estimator, `values` are the probabilities."""

    def values(inputs: Tensors) -> np.ndarray:
        return (as_session(network)(inputs)["values"] if network else inputs["input"]).astype(used_as)

    def original(inputs: Tensors) -> Tensors:
        probabilities = values(inputs) if estimator is None else estimator.predict_proba(values(inputs))
        return {"classes": probabilities, "score": probabilities @ flagging}

    graph, probabilities = Graph("head/"), "values" if network else "input"
    inputs_alone = onnx.GraphProto(input=[port("input", known["input"].shape[1:])])
    base = export(network, known) if network else onnx.ModelProto(graph=inputs_alone)
    if estimator is not None:
        probabilities = add_estimator(graph, probabilities, estimator, values(known))
    graph.name(probabilities, "classes")
    graph.name(graph.ReduceSum(graph.Mul(probabilities, flagging.astype(float)), [1], keepdims=0), "score")
    return graph.finish(base, {"classes": flagging.shape, "score": ()}), original


def export_trained(network: nn.Module, head: Any, model: ModelInfo, known: Tensors) -> tuple[onnx.ModelProto, Session]:
    """A recipe's network, and any fitted `head` after it, as one graph. Also the model that it was made from."""
    if head is None:
        return export(network, known), as_session(network)
    return with_head(network, head, known, np.isin(model.labels, model.positive or []))


def load_head(path: Path) -> Any:
    try:
        return skops.io.load(path, TRUSTED_TYPES)
    except Exception as error:
        raise DataError(f"{path} is missing or damaged, or holds more than lungsdk's estimators: {error}") from error
