"""skl2onnx converters of our own: for XGBoost, which it lacks, and for KNN, where it writes a loop."""

import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import xgboost
from onnx import helper
from skl2onnx import update_registered_converter
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from sklearn.neighbors import KNeighborsClassifier

from lungsdk.core.errors import CompileError
from lungsdk_compile.estimators.simple import best_label
from lungsdk_compile.graph import OPSET, Graph


def _xgboost(graph: Graph, x: str, model: xgboost.XGBClassifier) -> str:
    booster = model.get_booster()
    if hasattr(model, "best_iteration"):  # early stopping keeps the later trees, but predicts without them
        booster = booster[: model.best_iteration + 1]
    stored = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    if (
        not np.isnan(model.missing)
        or any(tree["categories"] for tree in stored["trees"])
        or model.multi_strategy == "multi_output_tree"
    ):
        raise CompileError("XGBClassifier with categories, vector leaves or a value for `missing` cannot be compiled.")

    # The base score is stored in a way that differs between versions, so it is measured instead.
    probe = xgboost.DMatrix(np.zeros((1, model.n_features_in_)), feature_names=booster.feature_names)
    base = booster.predict(probe, output_margin=True).ravel().astype(float)
    reached = booster.predict(probe, pred_leaf=True).ravel().astype(int)
    tables: dict[str, list[Any]] = defaultdict(list)
    for number, (tree, target) in enumerate(zip(stored["trees"], stored["tree_info"], strict=True)):
        values, is_leaf = np.array(tree["split_conditions"], np.float32), np.array(tree["left_children"]) < 0
        base[target] -= values[reached[number]]
        tables["nodes_treeids"] += [number] * len(values)
        tables["nodes_nodeids"] += range(len(values))
        tables["nodes_modes"] += ["LEAF" if leaf else "BRANCH_LEQ" for leaf in is_leaf]
        tables["nodes_featureids"] += tree["split_indices"]
        tables["nodes_values"] += np.nextafter(values, -np.float32(np.inf)).tolist()  # it goes left on less, not equal
        tables["nodes_truenodeids"] += np.maximum(tree["left_children"], 0).tolist()
        tables["nodes_falsenodeids"] += np.maximum(tree["right_children"], 0).tolist()
        tables["target_treeids"] += [number] * int(is_leaf.sum())
        tables["target_nodeids"] += np.flatnonzero(is_leaf).tolist()
        tables["target_ids"] += [target] * int(is_leaf.sum())
        tables["target_weights"] += values[is_leaf].tolist()
    margins = graph.TreeEnsembleRegressor(
        x, domain="ai.onnx.ml", n_targets=len(base), base_values=base.tolist(), **tables
    )
    return graph.Softmax(margins) if len(base) > 1 else graph.Sigmoid(graph.Mul(margins, [-1.0, 1.0]))


def _neighbours(graph: Graph, x: str, model: KNeighborsClassifier) -> str:
    norm = graph.ReduceL2 if model.effective_metric_ == "euclidean" else graph.ReduceL1
    distances = norm(graph.Sub(graph.Unsqueeze(x, [1]), model._fit_X.astype(float)), [2], keepdims=0)
    nearest, indices = graph.node("TopK", [distances, [model.n_neighbors]], 2, largest=0)
    votes = graph.Gather(np.eye(len(model.classes_))[model._y], indices)
    if model.weights == "distance":  # a neighbour at no distance outweighs all others
        votes = graph.Div(votes, graph.Unsqueeze(graph.Max(nearest, 1e-20), [2]))
    totals = graph.ReduceSum(votes, [1], keepdims=0)
    return graph.Div(totals, graph.ReduceSum(totals, [1]))


def _register(estimator: type, predict_proba: Callable[[Graph, str, Any], str]) -> None:
    def convert(scope: Any, operator: Any, container: Any) -> None:
        graph, model = Graph(scope.get_unique_variable_name("own") + "_"), operator.raw_operator
        probabilities = predict_proba(graph, operator.inputs[0].full_name, model)
        graph.name(best_label(graph, probabilities, model.classes_.tolist()), operator.outputs[0].full_name)
        graph.name(probabilities, operator.outputs[1].full_name)
        for name, value in graph.constants.items():
            container.add_initializer(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape, value.ravel())
        for node in graph.nodes:
            attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
            container.add_node(
                node.op_type,
                list(node.input),
                list(node.output),
                node.domain,
                3 if node.domain else OPSET,
                name=node.name,
                **attributes,
            )

    options = {
        "zipmap": [True, False],
        "nocl": [True, False],
        "raw_scores": [True, False],
        "output_class_labels": [False],
    }
    update_registered_converter(
        estimator, f"Lungsdk{estimator.__name__}", calculate_linear_classifier_output_shapes, convert, options=options
    )


def register_converters() -> None:
    _register(xgboost.XGBClassifier, _xgboost)
    _register(KNeighborsClassifier, _neighbours)
