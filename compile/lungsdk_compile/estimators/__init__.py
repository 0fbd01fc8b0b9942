"""Fitted scikit-learn and XGBoost estimators as plain tensor operators, which every engine runs.

skl2onnx converts them, and its `ai.onnx.ml` operators are then lowered, one module to a family.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from skl2onnx import to_onnx
from sklearn.base import is_classifier
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import Pipeline

from lungsdk_compile.estimators import simple, svm, trees
from lungsdk_compile.estimators.converters import register_converters
from lungsdk_compile.estimators.support import PER_FEATURE_STEPS, active_steps, check_supported, number_classes
from lungsdk_compile.graph import OPSET, Graph

LOWERINGS: dict[str, Callable[..., list[str]]] = {
    "ArrayFeatureExtractor": simple.feature_extractor,
    "LinearClassifier": simple.linear_classifier,
    "Normalizer": simple.normaliser,
    "Scaler": simple.scaler,
    "SVMClassifier": svm.classifier,
}


def add_estimator(graph: Graph, features: str, estimator: Any, example: np.ndarray) -> str:
    """Append `estimator.predict_proba` of the tensor `features` to `graph`, and return the result's name.

    `example` is one row of the type that the estimator is used with, since that decides how its scalers round.
    """
    check_supported(estimator)
    register_converters()
    origin = trees.Origin(features, np.zeros_like(example))
    return _convert(graph, number_classes(copy.deepcopy(estimator)), features, origin)[0]


def _convert(graph: Graph, estimator: Any, features: str, origin: trees.Origin) -> tuple[str, trees.Origin]:
    """The estimator's output, and its origin. Pipelines and votes are followed here, so origins reach every tree."""
    if isinstance(estimator, Pipeline):
        for step in active_steps(estimator):
            features, origin = _convert(graph, step, features, origin)
        return features, origin
    if isinstance(estimator, VotingClassifier):
        votes = [_convert(graph, member, features, origin)[0] for member in estimator.estimators_]
        given = np.ones(len(estimator.estimators)) if estimator.weights is None else estimator.weights
        weights = np.array(
            [weight for (_, member), weight in zip(estimator.estimators, given, strict=True) if member != "drop"]
        )
        return graph.Sum(*map(graph.Mul, votes, weights / weights.sum())), origin
    example = np.zeros((1, estimator.n_features_in_), np.float32)
    options = {"zipmap": False} if is_classifier(estimator) else None
    model = to_onnx(estimator, example, target_opset={"": OPSET, "ai.onnx.ml": 3}, options=options)
    output = _lower(graph, model, features, origin)
    if isinstance(estimator, PER_FEATURE_STEPS):
        return output, origin.then(estimator)
    return output, trees.Origin(output, np.zeros((1, getattr(estimator, "n_components_", 0)), origin.row.dtype))


def _lower(graph: Graph, model: onnx.ModelProto, source: str, source_origin: trees.Origin) -> str:
    """Copy `model` into `graph`, reading from `source`. Returns its last output: features or probabilities."""
    origins = {source: source_origin}
    names = {"": "", model.graph.input[0].name: source}
    names |= {tensor.name: graph.constant(onnx.numpy_helper.to_array(tensor)) for tensor in model.graph.initializer}
    for node in model.graph.node:
        inputs = [names[name] for name in node.input]
        attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
        origin = origins.get(inputs[0]) if inputs else None
        if node.op_type.startswith("TreeEnsemble"):
            outputs = trees.ensemble(graph, origin or trees.Origin(inputs[0], np.zeros((1, 0))), **attributes)
        elif node.domain:
            outputs = LOWERINGS[node.op_type](graph, *inputs, **attributes)
        else:
            outputs = graph.node(node.op_type, inputs, len(node.output), **attributes)
        if origin and node.op_type in ("Identity", "Cast"):
            origins[outputs[0]] = origin
        elif origin and node.op_type in ("Gather", "ArrayFeatureExtractor") and inputs[1] in graph.constants:
            origins[outputs[0]] = origin.choosing(graph.constants[inputs[1]].ravel())
        names.update(zip(node.output, outputs, strict=True))
    return names[model.graph.output[-1].name]
