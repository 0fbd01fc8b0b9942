"""Normalising a film inside the graph, so that its tone curve and processing matter little."""

import torch
from torch import Tensor, nn
from torch.nn import functional

SIZE = 384  # the side at which training films are drawn. All lengths in pixels are of this size
GRID = 288  # the side of the film that the locator and the detector take
HALF, QUARTER, BLOCKS = SIZE // 2, SIZE // 4, SIZE // 8
FOLD = GRID // QUARTER
NEIGHBOURHOOD = 20.0  # pixels, as a Gaussian's sigma
CONTRAST_FLOOR = 0.4  # keeps noise in flat areas from being raised to the contrast of lung
BAND_NEIGHBOURHOOD = 32.0


class LocalContrast(nn.Module):
    """Each pixel's distance from its neighbourhood's mean, in units of that neighbourhood's spread."""

    spread: Tensor

    def __init__(self, side: int = SIZE) -> None:
        super().__init__()
        self.block = side // BLOCKS
        self.register_buffer("spread", gaussian(NEIGHBOURHOOD, side, BLOCKS), persistent=False)

    def forward(self, films: Tensor) -> Tensor:
        detail = films - filtered(functional.avg_pool2d(films, self.block), self.spread)
        local = (functional.avg_pool2d(detail * detail, self.block) + 1e-10).sqrt()
        return (detail / filtered(local + CONTRAST_FLOOR * local.mean((2, 3), keepdim=True), self.spread)).clamp(-3, 3)


class Layers(nn.Module):
    """Films (n, 1, 288, 288) at 96 px: fine detail folded into channels, medium and coarse detail, and brightness.

    Edge enhancement and blur mostly change how strong one band of detail is beside another, so each is given in its own
    local unit. Brightness tells lung from what lies around it.
    """

    shrink: Tensor
    enlarge: Tensor
    blurs: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("shrink", gaussian(2.0, QUARTER, GRID), persistent=False)
        self.register_buffer("enlarge", gaussian(2.4, GRID, QUARTER), persistent=False)
        blurs = torch.stack([gaussian(sigma, QUARTER, QUARTER) for sigma in (6.0, NEIGHBOURHOOD)])
        self.register_buffer("blurs", blurs, persistent=False)
        self.register_buffer("spread", gaussian(BAND_NEIGHBOURHOOD, QUARTER, QUARTER), persistent=False)

    def forward(self, films: Tensor) -> Tensor:
        small = filtered(films, self.shrink)
        blurred = filtered(small, self.blurs)
        fine = functional.pixel_unshuffle(films - filtered(small, self.enlarge), FOLD)
        broad = torch.cat([small, blurred[:, :1]], 1) - blurred
        local = torch.cat([fine.abs().mean(1, keepdim=True), broad.abs()], 1) + 1e-6
        units = filtered(local + CONTRAST_FLOOR * middle_mean(local), self.spread)
        return torch.cat([fine / units[:, :1], broad / units[:, 1:], brightness(small)], 1).clamp(-4, 4)


def brightness(pictures: Tensor) -> Tensor:
    """In units of the chest's own spread about its mean."""
    centred = pictures - middle_mean(pictures)
    return centred / (middle_mean(centred.abs()) + 1e-6)


def middle_mean(pictures: Tensor) -> Tensor:
    """Clear of borders and labels."""
    margin = pictures.shape[-1] // 6
    return pictures[..., margin:-margin, margin:-margin].mean((2, 3), keepdim=True)


def gaussian(sigma: float, side: int, from_side: int) -> Tensor:
    """One matrix blurs a picture and brings it to another side, far cheaper than a wide convolution."""
    centres, from_centres = ((torch.arange(count) + 0.5) * (SIZE / count) for count in (side, from_side))
    distances = centres[:, None] - from_centres
    weights = torch.softmax(-0.5 * (distances / sigma) ** 2, 1)
    return weights * (weights > 1e-9)  # the tails would be denormal numbers, which are slow


def filtered(pictures: Tensor, matrix: Tensor) -> Tensor:
    return matrix @ (pictures @ matrix.transpose(-1, -2))
