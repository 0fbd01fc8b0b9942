"""Filters over windows (n, 1, 32, 32, 32), as matrix products, which every engine runs well."""

import torch
from torch import Tensor

from lungsdk.imaging.window import SIDE

SPACE = (2, 3, 4)


def blur(volume: Tensor, sigma: float) -> Tensor:
    place = torch.arange(SIDE)
    weights = torch.softmax(-0.5 * ((place[:, None] - place) / sigma) ** 2, 1)
    for axis in SPACE:
        volume = _along(volume, weights, axis)
    return volume


def slopes(volume: Tensor) -> list[Tensor]:
    """Along z, y and x."""
    return [_along(volume, (_shift(1) - _shift(-1)) / 2, axis) for axis in SPACE]


def bend(volume: Tensor) -> Tensor:
    """The Laplacian within each axial section."""
    second_difference = _shift(1) + _shift(-1) - 2 * torch.eye(SIDE)
    return _along(volume, second_difference, 3) + _along(volume, second_difference, 4)


def _shift(voxels: int) -> Tensor:
    return torch.eye(SIDE)[(torch.arange(SIDE) + voxels).clamp(0, SIDE - 1)]


def _along(volume: Tensor, matrix: Tensor, axis: int) -> Tensor:
    # Never in five dimensions, where OpenVINO fails to compile it.
    filtered = (
        volume.reshape(-1, SIDE) @ matrix.T if axis == 4 else matrix @ volume.reshape(-1, SIDE, SIDE ** (4 - axis))
    )
    return filtered.reshape(-1, 1, SIDE, SIDE, SIDE)
