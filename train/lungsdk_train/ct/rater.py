"""From a window and its outline to a rating: 50 measurements, then a kernel regression.

On 1,400 nodules this rates better than a convolutional network does (docs/models/ct-nodule.md).
"""

import torch
from torch import Tensor, nn

from lungsdk.imaging.window import MIDDLE, SIDE
from lungsdk_train.ct.filters import SPACE, bend, blur, slopes

MEASURES = 50
LANDMARKS = 512
KERNEL_GAMMA = 0.6 / MEASURES


class Rater(nn.Module):
    """Measurements (n, 50) to a logit. `lungsdk_train.ct.rating` fits its buffers."""

    mean: Tensor
    spread: Tensor
    landmarks: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(MEASURES))
        self.register_buffer("spread", torch.ones(MEASURES))
        self.register_buffer("landmarks", torch.zeros(LANDMARKS, MEASURES))
        self.head = nn.Linear(LANDMARKS, 1)

    def standardise(self, measures: Tensor) -> Tensor:
        """Held near the range that was trained on, or a huge mass would resemble nothing and get the average rating."""
        return ((measures - self.mean) / self.spread).clamp(-3, 3)

    def forward(self, measures: Tensor) -> Tensor:
        distances = (self.standardise(measures)[:, None] - self.landmarks).square().sum(2)
        return self.head((-KERNEL_GAMMA * distances).exp())[:, 0]


def describe(window: Tensor, mask: Tensor, fineness: Tensor) -> Tensor:
    return torch.cat([_size_and_shape(mask, fineness), _appearance(window, mask)], 1)


def _size_and_shape(mask: Tensor, fineness: Tensor) -> Tensor:
    volume, core, place = mask.sum(SPACE) + 1, mask * mask, torch.arange(SIDE) - MIDDLE
    footprint, levels, weight = core.sum(2), core.sum((3, 4)), core.sum(SPACE) + 1e-3

    def mean(weights: Tensor, values: Tensor) -> Tensor:
        return (weights * values).flatten(2).sum(2) / weight

    y, x = (axis - mean(footprint, axis)[..., None, None] for axis in (place[:, None], place))
    yy, xx, xy = mean(footprint, y * y), mean(footprint, x * x), mean(footprint, x * y)
    half_sum, half_gap = (yy + xx) / 2 + 0.1, (((yy - xx) / 2).square() + xy * xy + 1e-6).sqrt()
    zz = mean(levels, (place - mean(levels, place)[..., None]).square()) + 0.1
    sections = [mask.sum((3, 4)).amax(2) + 1, mask.amax(2).sum((2, 3)) + 1]
    areas = torch.cat([*sections, zz, half_sum + half_gap, (half_sum - half_gap).clamp(0.1)], 1)
    return torch.cat(
        [volume.log() - 3 * fineness.log(), areas.log() - 2 * fineness.log(), mask.amax(SPACE), weight / volume], 1
    )


def _appearance(window: Tensor, mask: Tensor) -> Tensor:
    """Seven properties of the tissue, each averaged over six zones from the nodule's core to the far lung."""
    near = blur(mask, 1)
    outside = (1 - near).square().square()
    zones = [
        mask,
        mask * near * near,
        near * (1 - mask),
        blur(mask, 2.5) * outside,
        blur(mask, 5) * outside,
        1 - mask,
    ]

    dz, dy, dx = slopes(window)
    steepness = (dz * dz + dy * dy + dx * dx + 1e-8).sqrt()
    roughness = bend(window).abs()
    calcium, air, haze = _ramp(window - 0.96), _ramp(0.08 - window), _ramp(0.175 - (window - 0.425).abs())
    properties = [window, window * window, steepness, roughness, calcium, air, haze]

    weights = torch.cat(zones, 1).flatten(2)
    means = weights @ torch.cat(properties, 1).flatten(2).transpose(1, 2) / (weights.sum(2, keepdim=True) + 1e-6)
    level, square, steep, rough, calcified, aerated, hazy = means.unbind(2)
    spread = (square - level * level).clamp(1e-5).sqrt()
    return torch.cat([level, spread, steep, rough, (calcified + 1e-4).sqrt(), aerated, hazy], 1)


def _ramp(values: Tensor) -> Tensor:
    """A step, softened over 50 HU so that a scanner's calibration cannot flip it."""
    return (values * 25 + 0.5).clamp(0, 1)
