"""Normalising a film inside the graph, so that its tone curve and processing matter little."""

import torch
from torch import Tensor, nn
from torch.nn import functional

SIZE = 384  # the side at which training films are drawn. All lengths in pixels are of this size
GRID = SIZE // 2  # the side of the film that the shipped graph takes
BLOCK = 8
NEIGHBOURHOOD = 20.0  # pixels, as a Gaussian's sigma
CONTRAST_FLOOR = 0.4  # keeps noise in flat areas from being raised to the contrast of lung
BAND_EDGES = (1.0, 2.6, 6.6)  # sigmas; the last band ends at NEIGHBOURHOOD
BAND_NEIGHBOURHOOD = 32.0


class LocalContrast(nn.Module):
    """Each pixel's distance from its neighbourhood's mean, in units of that neighbourhood's spread."""

    spread: Tensor

    def __init__(self, shrink: int = 1) -> None:
        """For films `shrink` times smaller than `SIZE`."""
        super().__init__()
        self.block = BLOCK // shrink
        self.register_buffer("spread", _gaussian(NEIGHBOURHOOD, shrink, BLOCK), persistent=False)

    def forward(self, films: Tensor) -> Tensor:
        detail = films - _filtered(functional.avg_pool2d(films, self.block), self.spread)
        local = (functional.avg_pool2d(detail * detail, self.block) + 1e-10).sqrt()
        return (detail / _filtered(local + CONTRAST_FLOOR * local.mean((2, 3), keepdim=True), self.spread)).clamp(-3, 3)


class Bands(nn.Module):
    """Half-size films (n, 1, 192, 192) as fine, medium and coarse detail (n, 3, 192, 192), each in its own local unit.

    Edge enhancement and blur mostly change how strong one band is beside another, which this takes out.
    """

    edges: Tensor
    background: Tensor
    means: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("edges", torch.stack([_gaussian(sigma, 2, 2) for sigma in BAND_EDGES]), persistent=False)
        self.register_buffer("background", _gaussian(NEIGHBOURHOOD, 2, BLOCK), persistent=False)
        self.register_buffer("spread", _gaussian(BAND_NEIGHBOURHOOD, 2, BLOCK), persistent=False)
        # To pool three channels, OpenVINO would first pad them to sixteen.
        self.register_buffer("means", functional.avg_pool1d(torch.eye(GRID), BLOCK // 2).T, persistent=False)

    def forward(self, films: Tensor) -> Tensor:
        blurred = _filtered(films, self.edges)
        background = _filtered(functional.avg_pool2d(films, BLOCK // 2), self.background)
        bands = blurred - torch.cat([blurred[:, 1:], background], 1)
        local = _filtered(bands.abs(), self.means) + 1e-6
        middle = local[..., 8:-8, 8:-8].mean((2, 3), keepdim=True)  # clear of borders and labels
        return (bands / _filtered(local + CONTRAST_FLOOR * middle, self.spread)).clamp(-3, 3)


def _gaussian(sigma: float, pitch: int, from_pitch: int) -> Tensor:
    """One matrix blurs values that lie `from_pitch` apart and enlarges them, far cheaper than a wide convolution."""
    centres, from_centres = ((torch.arange(SIZE // step) + 0.5) * step for step in (pitch, from_pitch))
    distances = centres[:, None] - from_centres
    weights = torch.softmax(-0.5 * (distances / sigma) ** 2, 1)
    return weights * (weights > 1e-9)  # the tails would be denormal numbers, which are slow


def _filtered(pictures: Tensor, matrix: Tensor) -> Tensor:
    return matrix @ (pictures @ matrix.transpose(-1, -2))
