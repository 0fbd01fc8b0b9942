"""Support vector machines, with libsvm's one-against-one decisions and its probabilities."""

from itertools import combinations
from typing import Any

import numpy as np

from lungsdk_compile.estimators.simple import best_label
from lungsdk_compile.graph import Graph

COUPLING_ROUNDS = 8  # libsvm's iteration settles in one to three


def classifier(
    graph: Graph,
    x: str,
    support_vectors: list[float],
    vectors_per_class: list[int],
    coefficients: list[float],
    **rest: Any,
) -> list[str]:
    classes, owner = len(vectors_per_class), np.repeat(range(len(vectors_per_class)), vectors_per_class)
    vectors, duals = np.reshape(support_vectors, (len(owner), -1)), np.reshape(coefficients, (classes - 1, -1))
    pairs = list(combinations(range(classes), 2))
    weights = np.transpose(
        [duals[second - 1] * (owner == first) + duals[first] * (owner == second) for first, second in pairs]
    )
    if rest["kernel_type"] == b"LINEAR":
        sums = graph.MatMul(x, vectors.T @ weights)
    else:
        sums = graph.MatMul(
            graph.Exp(graph.Mul(_squared_distances(graph, x, vectors), -rest["kernel_params"][0])), weights
        )
    decisions = graph.Add(sums, rest["rho"])

    firsts, seconds = (np.eye(classes)[list(side)] for side in zip(*pairs, strict=True))
    wins = graph.Cast(graph.Greater(decisions, 0.0), to=Graph.FLOAT)
    label = best_label(graph, graph.Add(graph.MatMul(wins, firsts - seconds), seconds.sum(0)), rest["classlabels_ints"])
    if "prob_a" in rest:
        probabilities = graph.Sigmoid(graph.Neg(graph.Add(graph.Mul(decisions, rest["prob_a"]), rest["prob_b"])))
        return [label, _couple(graph, graph.Clip(probabilities, 1e-7, 1 - 1e-7), firsts, seconds)]
    return [label, graph.Mul(decisions, [-1.0, 1.0]) if classes == 2 else decisions]


def _squared_distances(graph: Graph, x: str, vectors: np.ndarray) -> str:
    """As one matrix product. Centring first keeps its large terms from cancelling in float32."""
    x, vectors = graph.Sub(x, vectors.mean(0)), vectors - vectors.mean(0)
    lengths = graph.Add(graph.ReduceSum(graph.Mul(x, x), [1]), np.square(vectors).sum(1))
    return graph.Add(lengths, graph.MatMul(x, -2 * vectors.T))


def _couple(graph: Graph, probabilities: str, firsts: np.ndarray, seconds: np.ndarray) -> str:
    """Class probabilities from pairwise ones (Wu, Lin and Weng, 2004), stopping as early as libsvm does."""
    classes = firsts.shape[1]
    # The method minimises |A p|^2, where each pair's row of A holds its two probabilities, crossed over.
    column = graph.Unsqueeze(probabilities, [2])
    rows = graph.Sub(graph.Mul(graph.Sub(1.0, column), firsts), graph.Mul(column, seconds))
    q = graph.MatMul(graph.Transpose(rows, perm=[0, 2, 1]), rows)
    diagonal = graph.ReduceSum(graph.Mul(q, np.eye(classes)), [2])

    def errors(p: str) -> str:
        qp = graph.MatMul(q, p)
        return graph.Sub(graph.ReduceSum(graph.Mul(p, qp), [1]), qp)

    p = graph.Expand(1 / classes, graph.Shape(diagonal))
    for _ in range(COUPLING_ROUNDS):
        unsettled = graph.Cast(
            graph.GreaterOrEqual(graph.ReduceMax(graph.Abs(errors(p)), [1]), 0.005 / classes), to=Graph.FLOAT
        )
        for one in np.eye(classes)[..., None]:
            p = graph.Add(p, graph.Mul(graph.Div(errors(p), diagonal), graph.Mul(unsettled, one)))
            p = graph.Div(p, graph.ReduceSum(p, [1]))
    return graph.Squeeze(p, [2])
