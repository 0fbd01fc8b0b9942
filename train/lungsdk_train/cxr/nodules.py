"""Shadows of nodules, from CT or drawn, cast onto films that have none."""

import math

import cv2
import numpy as np
import torch
from scipy.ndimage import distance_transform_edt, gaussian_filter
from torch import Tensor
from torch.nn import functional

from lungsdk.core.errors import DataError
from lungsdk.datasets.cubes import Cube
from lungsdk_train.cxr.chance import Chance
from lungsdk_train.cxr.looks import blurred

MIN_SOURCE_MM = 7
SIDE = 48  # of a shadow's picture, which its nodule half spans
ATTENUATION = (0.005, 0.02)  # per millimetre, of a nodule of 15 mm
DRAWN = 300


def projected_shadows(cubes: list[Cube]) -> np.ndarray:
    """Each nodule along three axes, alone and with the vessels and spicules around it. The smallest come first."""
    shadows = []
    for hu, mask in ((cube.hu, cube.mask) for cube in cubes):
        if mask.sum() != mask[1:-1, 1:-1, 1:-1].sum():
            continue  # cut off by its cube, so one edge would be straight
        tissue, distance = np.clip((hu + 850) / 880, 0, 1.3), distance_transform_edt(~mask)
        for axis in range(3):
            diameter = _diameter(mask.any(axis))
            alone, surrounded = ((tissue * (1 - distance / reach).clip(0)).sum(axis) for reach in (2, diameter / 3))
            if diameter >= MIN_SOURCE_MM and alone.max() > 0.35 * diameter:
                shadows += [(diameter, _centred(thickness, diameter)) for thickness in (alone, surrounded)]
    if not shadows:
        raise DataError(f"The cubes hold no whole, solid `train` nodule of {MIN_SOURCE_MM} mm or more.")
    return np.stack([shadow for _, shadow in sorted(shadows, key=lambda each: each[0])])


def drawn_shadows(rng: np.random.Generator) -> np.ndarray:
    """Lumpy balls, for training without CT."""
    radius = np.linalg.norm(np.indices((32,) * 3) - 15.5, axis=0)
    lumps = (gaussian_filter(rng.standard_normal(radius.shape), rng.uniform(1.5, 4)) for _ in range(DRAWN))
    balls = (radius + rng.uniform(0.3, 2) * lump / lump.std() < 9 for lump in lumps)
    return np.stack([_centred(ball.sum(0), _diameter(ball.any(0))) for ball in balls])


def cast(films: Tensor, shadows: Tensor, centres: Tensor, diameters: tuple[float, float], present: Tensor) -> Tensor:
    """Add nodules to `films` (n, 1, side, side) in place, taking a pixel as 1 mm, and return their boxes (n, k, 4).

    They lie at `centres` (n, k, 2), where `present` (n, k) is 1. Each takes one of `shadows` (m, 1, 48, 48).
    """
    side, patch = films.shape[-1], 8 * math.ceil(diameters[1] / 4)
    centres = centres.round().flatten(0, 1)
    chance = Chance(centres)
    diameter = chance.log_uniform(*diameters)
    thickness = _thickness(shadows, diameter, patch, chance) * present.reshape(-1, 1, 1, 1)
    # Small nodules that show on a film at all are the dense ones, and tone curves flatten large ones.
    attenuation = chance.log_uniform(*ATTENUATION) * (15 / diameter) ** torch.where(diameter < 15, 0.6, 0.35)

    x, y = (centres[..., None].long() + torch.arange(patch, device=films.device) - patch // 2).unbind(1)
    is_inside = ((y >= 0) & (y < side))[:, :, None] & ((x >= 0) & (x < side))[:, None]
    pixels = y.clamp(0, side - 1)[:, :, None] * side + x.clamp(0, side - 1)[:, None]
    depths = ((attenuation * thickness)[:, 0] * is_inside).reshape(len(films), -1)
    depth = torch.zeros_like(films).flatten(1).scatter_add_(1, pixels.reshape(len(films), -1), depths)
    # Scatter and the tone curve leave less contrast where the film is already bright.
    films -= (1.08 - films) * (-depth.view_as(films)).expm1()

    is_seen = thickness[:, 0] > 0.15 * thickness.amax((2, 3))[..., None]
    halves = torch.stack([is_seen.any(1).sum(1), is_seen.any(2).sum(1)], 1) / 2
    return torch.cat([centres - halves, centres + halves], 1).unflatten(0, present.shape)


def _thickness(shadows: Tensor, diameter: Tensor, patch: int, chance: Chance) -> Tensor:
    """Millimetres of tissue (n, 1, patch, patch). Larger nodules take the shapes of larger ones."""
    least = (diameter / 30).clamp(max=0.7)
    rank = (least + (1 - least) * chance.uniform(0, 1)) * (len(shadows) - 1)
    steps = torch.arange(patch, device=shadows.device) - (patch - 1) / 2
    x, y = _turned(steps / diameter, steps[:, None] / diameter, chance)  # in diameters
    stretch = chance.log_uniform(0.8, 1.25)
    places = torch.cat(_turned(x * stretch, y / stretch, chance), 1)
    lobes = torch.randn(len(diameter), 2, 9, 9, device=shadows.device) * chance.uniform(0, 0.06)
    places = places + functional.interpolate(lobes, patch, mode="bicubic")
    shape = functional.grid_sample(shadows[rank.flatten().long()], places.permute(0, 2, 3, 1), align_corners=False)

    # A flatter core, cut at its foot, gives the sharp rim that many real nodules have.
    peak, foot = shape.amax((2, 3), keepdim=True) + 1e-6, chance.happens(0.5) * chance.uniform(0, 0.2)
    profile = ((shape / peak - foot) / (1 - foot)).clamp(min=0) ** chance.uniform(0.55, 1.15)
    # A mass on the pleura or the hilum shows one edge, and fades on the other side.
    profile = profile * (1 - chance.happens(0.2) * (x * chance.uniform(3, 7) - 1).sigmoid())
    haze = chance.uniform(0.4, 1.1) + chance.happens(0.2) * chance.uniform(0, 0.08) * diameter
    return blurred(profile * peak * diameter, haze)


def _turned(x: Tensor, y: Tensor, chance: Chance) -> tuple[Tensor, Tensor]:
    angle = chance.uniform(0, 2 * math.pi)
    cosine, sine = angle.cos(), angle.sin()
    return cosine * x - sine * y, sine * x + cosine * y


def _diameter(outline: np.ndarray) -> float:
    return float(2 * np.sqrt(outline.sum() / np.pi))


def _centred(thickness: np.ndarray, diameter: float) -> np.ndarray:
    """A projection as a shadow (1, 48, 48), with its thickness in diameters."""
    source, scale = (thickness / diameter).astype(np.float32), SIDE / 2 / diameter
    moments = cv2.moments(source)
    middle = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    return cv2.warpAffine(source, np.column_stack([np.eye(2) * scale, (SIDE - 1) / 2 - middle * scale]), (SIDE,) * 2)[
        None
    ]
