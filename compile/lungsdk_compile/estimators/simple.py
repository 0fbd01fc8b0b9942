"""Scalers, selection and linear models."""

from typing import Any

import numpy as np

from lungsdk_compile.graph import Graph


def scaler(graph: Graph, x: str, offset: list[float], scale: list[float]) -> list[str]:
    return [graph.Mul(graph.Sub(x, offset), scale)]


def feature_extractor(graph: Graph, x: str, indices: str) -> list[str]:
    return [graph.Gather(x, graph.Reshape(indices, [-1]), axis=-1)]


def normaliser(graph: Graph, x: str, norm: bytes) -> list[str]:
    total = {b"L1": graph.ReduceL1, b"L2": graph.ReduceL2}[norm](x, [1])
    return [graph.Div(x, total)]


def linear_classifier(
    graph: Graph, x: str, coefficients: list[float], intercepts: list[float], classlabels_ints: list[int], **rest: Any
) -> list[str]:
    scores = graph.Add(graph.MatMul(x, np.reshape(coefficients, (len(intercepts), -1)).T), intercepts)
    return [best_label(graph, scores, classlabels_ints), squash(graph, scores, rest["post_transform"])]


def squash(graph: Graph, scores: str, post_transform: bytes) -> str:
    return {b"NONE": graph.Identity, b"LOGISTIC": graph.Sigmoid, b"SOFTMAX": graph.Softmax}[post_transform](scores)


def best_label(graph: Graph, scores: str, labels: list[int]) -> str:
    # Engines differ on ties, and NumPy takes the first.
    return graph.Gather(labels, graph.ArgMax(graph.Sub(scores, np.arange(len(labels)) * 1e-7), axis=1, keepdims=0))
