"""What the input check learns from: good films in many framings, and each way of being wrong."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lungsdk.imaging.film import to_unit_range
from lungsdk.tasks.cxr import CHECK_CLASSES
from lungsdk_train.cxr.augment import random_framings, reframe, vary_look
from lungsdk_train.cxr.contrast import HALF, LocalContrast
from lungsdk_train.cxr.films import TrainingFilm
from lungsdk_train.cxr.impostors import Impostors, crop, smooth_noise
from lungsdk_train.cxr.network import thumbnail

BATCH = ("frontal_chest",) * 16 + ("not_frontal_chest",) * 8 + ("partial_lungs",) * 8 + ("inverted", "rotated") * 2
LOST_SHARE = (0.27, 0.65)  # of the lungs' width or height, in a partial film


class Thumbnails:
    """Draws batches of (thumbnail, class)."""

    def __init__(self, films: list[TrainingFilm], ct_slices: list[np.ndarray]) -> None:
        self.films = films
        self.impostors = Impostors(films, ct_slices, HALF)
        self.contrast = LocalContrast(HALF)

    def __call__(self, rng: np.random.Generator) -> list[np.ndarray]:
        pictures = torch.from_numpy(np.stack([self._dressed(self._picture(kind, rng), rng) for kind in BATCH]))[:, None]
        thumbnails = thumbnail(pictures, self.contrast(pictures))
        return [thumbnails.numpy(), np.array([CHECK_CLASSES.index(kind) for kind in BATCH])]

    def _picture(self, kind: str, rng: np.random.Generator) -> np.ndarray:
        if kind == "not_frontal_chest":
            image = self.impostors(rng)
            return 1 - image if rng.random() < 0.15 else image
        film = self.films[rng.integers(len(self.films))]
        if kind == "partial_lungs":
            return _partial_chest(film, rng)[:, :: rng.choice([1, -1])]
        image = _whole_chest(film, rng)
        if kind == "rotated":
            slant = cv2.getRotationMatrix2D((HALF / 2, HALF / 2), rng.uniform(35, 325), 1)
            image = reframe(image, slant, rng) if rng.random() < 0.4 else np.rot90(image, int(rng.integers(1, 4)))
            return 1 - image if rng.random() < 0.2 else image
        return 1 - image if kind == "inverted" else image

    def _dressed(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Every class gets the same borders, labels and looks, so that none of them is a clue."""
        if not image.any():
            return image
        image = np.array(image, np.float32, order="C")
        if rng.random() < 0.3:
            margins = (rng.triangular(0, 0, 0.35, (2, 2)) * (rng.random((2, 1)) < 0.8) * HALF).astype(int)
            padded = np.pad(image, margins, constant_values=rng.choice([0, 0, 1, rng.random()]))
            image = cv2.resize(padded, (HALF, HALF))
        for _ in range(rng.poisson(0.5)):
            corner = rng.integers(HALF, size=2)
            cv2.rectangle(
                image,
                corner.tolist(),
                (corner + rng.integers(2, [28, 12])).tolist(),
                (float(rng.choice([0.0, 1.0])),),
                -1,
            )
        return to_unit_range(vary_look(image, rng, max_gamma=3, wear=0.7))


def check_loss(logits: Tensor, classes: Tensor, progress: float) -> Tensor:
    return functional.cross_entropy(logits, classes, label_smoothing=0.01)


def _whole_chest(film: TrainingFilm, rng: np.random.Generator) -> np.ndarray:
    if (framing := rng.random()) < 0.3:  # collimated close to the lungs
        box = film.lungs + rng.uniform([-0.01, 0, -0.01, 0.02], [0.12, 0.12, 0.12, 0.25]) * [-1, -1, 1, 1]
        image = crop(film.image, box, HALF)[:, :: rng.choice([1, -1])]
    else:
        image = cv2.resize(film.image, (HALF, HALF), interpolation=cv2.INTER_AREA)
        if framing < 0.85:
            image = reframe(
                image, random_framings(rng, film.lungs[None], least_scale=0.75, max_degrees=16)[0] * [1, 1, HALF], rng
            )
    if rng.random() < 0.25:  # disease that whitens much of a lung is no reason to refuse a film
        opacity = (smooth_noise(rng, HALF, int(rng.choice([3, 4, 8, 12]))) - rng.uniform(0.3, 1.2)).clip(0, 1)
        image = image + (0.85 - image).clip(0) * opacity * (image > 0.03) * rng.uniform(0.3, 0.75)
    return to_unit_range(image)


def _partial_chest(film: TrainingFilm, rng: np.random.Generator) -> np.ndarray:
    """Cropped, or with the rest hidden as by a collimator or a damaged file."""
    box = _part_of(film.lungs, rng)
    if rng.random() < 0.7:
        return to_unit_range(crop(film.image, box, HALF))
    image = cv2.resize(film.image, (HALF, HALF), interpolation=cv2.INTER_AREA)
    cover = rng.choice([0, 0, 1, rng.random()]) + rng.choice([0, 0, 0.02, 0.3]) * smooth_noise(rng, HALF, HALF // 2)
    x0, y0, x1, y1 = (box.clip(0, 1) * HALF).astype(int)
    cover[y0:y1, x0:x1] = image[y0:y1, x0:x1]
    return cover.clip(0, 1)


def _part_of(lungs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A box that cuts deep into the lungs from one side, and often from others too."""
    extent, inward = np.tile(lungs[2:] - lungs[:2], 2), np.array([1, 1, -1, -1])
    cuts = np.where(rng.random(4) < 0.2, rng.uniform(0, 0.2, 4), -rng.uniform(0, 0.5, 4))
    cuts[rng.integers(4)] = rng.uniform(*LOST_SHARE)
    if rng.random() < 0.12:
        cuts = rng.uniform(0.12, 0.3, 4)
    return lungs + cuts * extent * inward
