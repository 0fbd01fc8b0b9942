"""Whether the tissue ends where its outline does. A nodule ends in most directions, and a vessel runs on in two."""

import math

import torch
from torch import Tensor

from lungsdk_train.ct.filters import blur, slopes

EDGE_MEASURES = 9
DIRECTIONS = 128
FAINTEST_STEP = 0.05  # 66 HU; 99.9% of nodules have twice that on some side


def describe_edges(window: Tensor, mask: Tensor) -> Tensor:
    """(n, 9): over all directions, the step in density at the outline, the outline's form, and the tissue's form."""
    near = blur(mask, 1)
    outline, tissue = (torch.cat(slopes(volume), 1).flatten(2) for volume in (near, blur(window, 0.8)))
    facing = _by_direction(outline, outline) + 1e-3
    step = _by_direction(outline, tissue) / facing
    varying = _by_direction(tissue * near.flatten(2), tissue) + 1e-5
    steps = torch.stack([step.amin(1), step.mean(1), step.amax(1)], 1)
    forms = [
        torch.stack([each.amin(1), each.mean(1)], 1) / each.amax(1, keepdim=True)
        for each in (step.clamp(0.005), facing, varying)
    ]
    return _widened(torch.cat([steps, *(form.sqrt() for form in forms)], 1))


def has_edge(edges: Tensor) -> Tensor:
    """From 0 to 1. Deep inside a mass or the heart the segmenter may draw a blob, which has no edge on any side."""
    return ((edges[:, 2] - _widened(torch.tensor(FAINTEST_STEP))) * 20).sigmoid()


def _widened(shares: Tensor) -> Tensor:
    """About as wide as the verifier's other inputs, which are standardised."""
    return shares * 6 - 3


def _by_direction(first: Tensor, second: Tensor) -> Tensor:
    """Two fields of slopes (n, 3, voxels), taken along each direction, multiplied and summed: (n, directions)."""
    z = (torch.arange(DIRECTIONS) + 0.5) / DIRECTIONS
    turn, radius = torch.arange(DIRECTIONS) * math.pi * (3 - math.sqrt(5)), (1 - z * z).sqrt()
    directions = torch.stack([z, radius * turn.cos(), radius * turn.sin()])  # spread evenly over half a sphere
    return (first @ second.transpose(1, 2)).flatten(1) @ (directions[:, None] * directions).flatten(0, 1)
