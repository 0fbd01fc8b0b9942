"""The looks that other hospitals, detectors and film digitisers give to a batch of films (n, 1, side, side)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from lungsdk_train.cxr.chance import Chance
from lungsdk_train.cxr.contrast import filtered

MOST_GAMMA = 2.3


def varied(films: Tensor, strength: float) -> Tensor:
    """Other tone curves, processing, sharpness and noise. `strength` scales all but the first, and is 1 at most."""
    chance = Chance(films)
    films = _retoned(films.clamp(0, 1), chance)
    broad = blurred(films, chance.uniform(12, 40))
    # Digital processing evens out broad brightness, and film exaggerates it.
    films = films + chance.happens(0.3) * chance.uniform(-0.65, 0.3) * (broad - broad.mean((2, 3), keepdim=True))
    is_sharpened = chance.happens(0.3)
    amount = is_sharpened * chance.uniform(0.2, 2.4 * strength) - (1 - is_sharpened) * chance.happens(0.4)
    sigma = is_sharpened * chance.log_uniform(0.7, 10) + (1 - is_sharpened) * chance.uniform(0.4, 2 * strength)
    films = films + amount * (films - blurred(films, sigma))
    grain = torch.randn_like(films)
    grain = grain.lerp(2 * functional.avg_pool2d(grain, 3, 1, 1), chance.uniform(0, 1))
    films = films + chance.happens(0.5) * chance.uniform(0.002, 0.045 * strength) * grain
    return films.lerp(films.clamp(0, 1), chance.happens(0.7))


def blurred(pictures: Tensor, sigmas: Tensor) -> Tensor:
    """Each by a Gaussian of its own, in pixels."""
    steps = torch.arange(pictures.shape[-1], device=pictures.device)
    weights = torch.softmax((-0.5 * ((steps[:, None] - steps) / sigmas) ** 2).clamp(min=-30), -1)
    return filtered(pictures, weights)


def _retoned(films: Tensor, chance: Chance) -> Tensor:
    films = films ** chance.log_uniform(1 / MOST_GAMMA, MOST_GAMMA).pow(chance.uniform(0.5, 1))
    # Each wave keeps the curve rising. The second gives the toe and shoulder of film.
    for waves, least, most in ((2, -0.8, 0.4), (3, -0.35, 0.35)):
        films = films + chance.uniform(least, most) / (waves * math.pi) * (waves * math.pi * films).sin()
    return films
