"""Tree ensembles, as all trees stepping down one level at a time through flat tables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectorMixin

from lungsdk_compile.estimators.simple import best_label, squash
from lungsdk_compile.graph import Graph

LARGEST = np.float32(1e30)


@dataclass(frozen=True)
class Origin:
    """Where a tree's features come from: the tensor `raw`, through the scalers and selectors in `steps`.

    An engine's float32 scaling can differ from scikit-learn's in the last bit, and so cross a threshold. So trees
    read the raw values, against thresholds that are moved to exactly where scikit-learn's own arithmetic puts them.
    """

    raw: str
    row: np.ndarray  # one row as wide as `raw`, of the type that scikit-learn is given
    steps: tuple[Any, ...] = ()
    chosen: np.ndarray | None = None  # the features that a bagged tree was dealt

    def then(self, step: Any) -> "Origin":
        return replace(self, steps=(*self.steps, step))

    def choosing(self, indices: np.ndarray) -> "Origin":
        return replace(self, chosen=indices if self.chosen is None else self.chosen[indices])

    def splits(self, features: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The raw column for each split, and the largest raw float32 that goes left."""
        features = features if self.chosen is None else self.chosen[features]
        if not self.steps:
            return features, thresholds
        kept = np.arange(self.row.shape[1])
        for step in self.steps:
            kept = kept[step.get_support()] if isinstance(step, SelectorMixin) else kept
        # Splits on different features share a row, so the table is only as long as its busiest column.
        order = np.argsort(features)
        rows = np.empty_like(order)
        rows[order] = np.arange(len(order)) - np.searchsorted(features[order], features[order])
        low, high = (np.full(len(features), int(LARGEST.view(np.int32)) * sign) for sign in (-1, 1))
        for _ in range(32):  # bisection over the floats themselves, in their order as integers
            middle = (low + high + 1) // 2
            table = np.repeat(self.row, rows.max(initial=0) + 1, 0)
            table[rows, kept[features]] = _as_float(middle)
            for step in self.steps:
                table = np.asarray(step.transform(table))
            goes_left = table[rows, features].astype(np.float32) <= thresholds
            low, high = np.where(goes_left, middle, low), np.where(goes_left, high, middle - 1)
        return kept[features], _as_float(low)


def ensemble(graph: Graph, origin: Origin, **tree: Any) -> list[str]:
    """ONNX's TreeEnsembleClassifier (label and probabilities) or TreeEnsembleRegressor (sums)."""
    kind = "class" if "class_ids" in tree else "target"
    row_of = {node: row for row, node in enumerate(zip(tree["nodes_treeids"], tree["nodes_nodeids"], strict=True))}

    def rows(trees: str, nodes: str) -> np.ndarray:
        return np.array([row_of[node] for node in zip(tree[trees], tree[nodes], strict=True)])

    is_split = np.array(tree["nodes_modes"]) != b"LEAF"
    left, right = rows("nodes_treeids", "nodes_truenodeids"), rows("nodes_treeids", "nodes_falsenodeids")
    levels = [np.flatnonzero(np.array(tree["nodes_nodeids"]) == 0)]
    while len(parents := levels[-1][is_split[levels[-1]]]):
        levels.append(np.column_stack([left[parents], right[parents]]).ravel())
    # Numbered level by level, a right child follows its sibling. A leaf leads to itself.
    order = np.concatenate(levels)
    place = np.zeros(len(is_split), np.int64)
    place[order] = np.arange(len(order))
    columns, thresholds = np.zeros(len(is_split), np.int64), np.full(len(is_split), np.finfo(np.float32).max)
    features, limits = np.array(tree["nodes_featureids"]), np.array(tree["nodes_values"], np.float32)
    columns[is_split], thresholds[is_split] = origin.splits(features[is_split], limits[is_split])
    tables = [graph.constant(table[order]) for table in (columns, thresholds, np.where(is_split, place[left], place))]

    at = graph.Expand(np.arange(len(levels[0]))[None], graph.Concat(graph.Shape(origin.raw, end=1), [1], axis=0))
    for _ in levels[1:]:
        column, threshold, child = (graph.Gather(table, at) for table in tables)
        at = graph.Add(
            child,
            graph.Cast(graph.Greater(graph.GatherElements(origin.raw, column, axis=1), threshold), to=Graph.INT64),
        )

    labels = tree.get("classlabels_int64s", [])
    leaves = np.zeros((len(is_split), max(len(labels), tree.get("n_targets", 0))))
    np.add.at(leaves, (rows(f"{kind}_treeids", f"{kind}_nodeids"), tree[f"{kind}_ids"]), tree[f"{kind}_weights"])
    if len(labels) == 2 and not any(tree["class_ids"]):  # two classes are stored as the second one's share alone
        leaves = np.column_stack([1 / len(levels[0]) - leaves[:, 0], leaves[:, 0]])
    sums = graph.ReduceSum(graph.Gather(leaves[order], at), [1], keepdims=0)
    sums = squash(graph, graph.Add(sums, tree.get("base_values", 0.0)), tree.get("post_transform", b"NONE"))
    return [best_label(graph, sums, labels), sums] if labels else [sums]


def _as_float(rank: np.ndarray) -> np.ndarray:
    return np.copysign(np.abs(rank).astype(np.int32).view(np.float32), rank).astype(np.float32)
