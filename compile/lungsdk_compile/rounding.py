"""Round convolution weights so that each layer's output, not each weight, stays close to FP32.

Weights are rounded one input at a time, and the error is passed on to the inputs that correlate with that one
(the method of GPTQ; Frantar et al., 2022). It buys back what 7-bit weights cost.
"""

import math

import numpy as np
import onnx
import torch
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

from lungsdk_compile.probe import inner_tensors
from lungsdk_runtimes import Tensors

# x86 CPUs without VNNI add two products in 16 bits. 2 * 255 * 63 fits there, and 2 * 255 * 127 does not.
MAX_LEVEL = 63
PATCHES_PER_LAYER = 40_000
DAMPING = 0.01


def round_weights(
    model: onnx.ModelProto, convolutions: list[onnx.NodeProto], inputs: Tensors
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each convolution's weight tensor, by name: its values on a grid, and the grid's step for every channel."""
    initialisers = {tensor.name: tensor for tensor in model.graph.initializer}
    weights = {node.name: numpy_helper.to_array(initialisers[node.input[1]]) for node in convolutions}
    moments = {name: torch.zeros(weight[0].size, weight[0].size) for name, weight in weights.items()}
    rng, per_case = np.random.default_rng(0), min(2000, PATCHES_PER_LAYER // len(next(iter(inputs.values()))) + 1)
    for tensors in inner_tensors(model, sorted({node.input[0] for node in convolutions}), inputs):
        for node in convolutions:
            image, shape = tensors[node.input[0]][0], weights[node.name].shape
            if len(image) == shape[1]:  # a grouped convolution keeps no moments, and so is rounded to nearest
                patches = torch.from_numpy(_patches(node, image, shape, per_case, rng))
                moments[node.name].addmm_(patches.T, patches)

    grids = {}
    for node in convolutions:
        weight = weights[node.name]
        rounded, steps = round_with_feedback(weight.reshape(len(weight), -1), moments.pop(node.name))
        grids[node.input[1]] = rounded.reshape(weight.shape), steps
    return grids


def round_with_feedback(weight: np.ndarray, moments: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """`weight` (outputs, inputs) on its grid, and the grid's steps, given the inputs' second `moments`."""
    step = np.maximum(np.abs(weight).max(1), 1e-6) / np.float32(MAX_LEVEL)
    order = moments.diagonal().argsort(descending=True)  # busy inputs first, while others can still make up for them
    ordered = moments.double()[order][:, order]
    ordered.diagonal().add_(DAMPING * ordered.diagonal().mean() + 1e-12)
    feedback = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(ordered)), upper=True).float()
    levels = torch.from_numpy(weight / step[:, None]).T[order].contiguous()
    for index, exact in enumerate(levels):
        rounded = exact.round().clamp(-MAX_LEVEL, MAX_LEVEL)
        levels[index + 1 :].addr_(feedback[index, index + 1 :], (rounded - exact) / feedback[index, index])
        levels[index] = rounded
    return np.ascontiguousarray(levels[order.argsort()].T.numpy() * step[:, None]), step


def _patches(
    node: onnx.NodeProto, image: np.ndarray, weight_shape: tuple[int, ...], count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` of the windows that this convolution sees in `image` (channels, ...), one in each row."""
    kernel = weight_shape[2:]
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    pads = np.reshape(attributes.get("pads", [0, 0] * len(kernel)), (2, -1)).T
    windows = sliding_window_view(np.pad(image, [(0, 0), *pads]), kernel, axis=tuple(range(1, image.ndim)))
    count = min(count, math.prod(windows.shape[1 : image.ndim]))
    places = tuple(rng.integers(extent, size=count) for extent in windows.shape[1 : image.ndim])
    return np.moveaxis(windows, 0, len(kernel))[places].reshape(count, -1)
