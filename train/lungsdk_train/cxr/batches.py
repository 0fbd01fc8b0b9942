"""What a detector learns from: whole films with real and inserted nodules, drawn on the training device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lungsdk.datasets.films import LabelledFilm
from lungsdk_train.cxr.augment import random_framings
from lungsdk_train.cxr.chance import Chance, sent
from lungsdk_train.cxr.contrast import SIZE
from lungsdk_train.cxr.detection import Targets, box_targets
from lungsdk_train.cxr.films import TrainingFilm
from lungsdk_train.cxr.network import STRIDE
from lungsdk_train.cxr.nodules import cast
from lungsdk_train.loop import training_device

BOXED, UNBOXED, DOUBTFUL, NEGATIVE = range(4)  # a doubtful film is a negative one of a patient who has a positive
SHARES = np.array([0.09, 0.18, 0.03, 0.7])
# A positive film may hold more nodules than its box, so the rest of it is only weak evidence.
BACKGROUND_WEIGHTS = np.array([0.2, 0.1, 0.2, 1])
DIFFUSE_PIXELS = 160  # a box this wide outlines a region, not a lesion
MOST_BOXES, MOST_NODULES = 8, 7
NODULE_MM, MASS_MM = (5.5, 30), (28, 88)
BEND = 0.014  # of the side
# Distance from the midline and from the apex, as shares of the lungs' box.
HILUM, FIRST_RIB = np.array([[0.13, 0.3], [0.24, 0.55]]), np.array([[0.08, 0.05], [0.3, 0.25]])


class Batches:
    """Draws films (n, 1, 384, 384) from 0 to 1, with their `Targets`."""

    def __init__(self, films: list[TrainingFilm], shadows: np.ndarray, size: int) -> None:
        self.films, self.size, self.device = films, size, training_device()
        self.images = torch.from_numpy(np.stack([film.image for film in films], dtype=np.float16)).to(self.device)
        self.shadows = torch.from_numpy(shadows).to(self.device)
        self.lungs = np.stack([film.lungs for film in films])
        positive_patients = {film.label.patient for film in films if film.label.positive}
        self.kinds = np.array([_kind(film, positive_patients) for film in films])
        self.boxes = np.zeros((len(films), min(MOST_BOXES, max(len(film.boxes) for film in films)), 4))
        for index in np.flatnonzero(self.kinds == BOXED):
            self.boxes[index, : len(films[index].boxes)] = films[index].boxes[:MOST_BOXES] * SIZE
        weights = np.array([_weight(film.label) for film in films])
        weights *= SHARES[self.kinds] / np.bincount(self.kinds, weights)[self.kinds]
        self.chances = weights / weights.sum()
        self.negatives = np.flatnonzero(self.kinds >= DOUBTFUL)

    def __call__(self, rng: np.random.Generator) -> tuple[Tensor, Targets]:
        torch.manual_seed(rng.integers(2**62))
        chosen = rng.choice(len(self.films), self.size, p=self.chances)
        films, kinds = self._images(chosen), self.kinds[chosen]
        boxes = torch.cat([self._sent(self.boxes[chosen]), *self._insert(films, chosen, rng)], 1)

        framings = random_framings(rng, self.lungs[chosen], least_scale=0.83, max_degrees=8)
        sources = self._sources(framings)
        films = self._overlaid(_sampled(films, sources), sources, chosen, rng)
        films = _filled(films, sources)

        cells = functional.avg_pool2d(sources, STRIDE)
        positive, background, shapes = box_targets(boxes, cells * SIZE, self._sent(framings[..., :2]))
        # Cartilage at the first rib is the commonest false mark, so it counts double and is never excused.
        is_first_rib = self._at_first_rib(cells, chosen)
        background = background * (1 + is_first_rib) * self._sent(BACKGROUND_WEIGHTS[kinds][:, None, None])
        excusable = ~is_first_rib & self._sent((kinds == NEGATIVE)[:, None, None])
        return films, Targets(positive, background, shapes, self._sent(kinds == UNBOXED), excusable)

    def _insert(self, films: Tensor, chosen: np.ndarray, rng: np.random.Generator) -> list[Tensor]:
        """Put nodules and a mass into the negative films, and give their boxes. Masses favour the hilum."""
        counts = rng.integers(MOST_NODULES + 1, size=(self.size, 1))
        sites = [self.films[index].sites for index in chosen]
        centres = np.stack([own[rng.integers(len(own), size=1 + MOST_NODULES)] for own in sites])
        is_hilar = rng.random((*centres.shape[:2], 1)) < np.array([0.3] + [0.05] * MOST_NODULES)[:, None]
        centres = np.where(is_hilar, self._at_hilum(chosen, centres.shape, rng), centres) * SIZE
        centres += rng.uniform(-2, 2, centres.shape)
        present = np.column_stack([rng.random(self.size) < 0.5, np.arange(MOST_NODULES) < counts])
        present &= (self.kinds[chosen] == NEGATIVE)[:, None] & _apart(centres, present[:, 0])
        return [
            cast(films, self.shadows, self._sent(centres[:, part]), sizes, self._sent(present[:, part].astype(float)))
            for part, sizes in ((np.s_[:1], MASS_MM), (np.s_[1:], NODULE_MM))
        ]

    def _at_hilum(self, chosen: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        places, lungs = rng.uniform(HILUM[0], HILUM[1], shape), self.lungs[chosen][:, None]
        places[..., 0] = 0.5 + places[..., 0] * rng.choice([-1, 1], shape[:2])
        return lungs[..., :2] + places * (lungs[..., 2:] - lungs[..., :2])

    def _at_first_rib(self, cells: Tensor, chosen: np.ndarray) -> Tensor:
        start, end = self._sent(self.lungs[chosen][..., None, None]).chunk(2, 1)
        across, down = ((cells - start) / (end - start)).unbind(1)
        (inner, top), (outer, bottom) = FIRST_RIB.tolist()
        from_midline = (across - 0.5).abs()
        return (from_midline > inner) & (from_midline < outer) & (down > top) & (down < bottom)

    def _sources(self, framings: np.ndarray) -> Tensor:
        """Where each pixel comes from (n, 2, 384, 384), in shares. Most films are bent into another build of chest."""
        inverse = np.linalg.inv(framings[..., :2])
        steps = (np.arange(SIZE) + 0.5) / SIZE
        terms = inverse[..., None] * (steps - framings[:, None, :, 2:])
        across, down = self._sent(terms).unbind(2)
        pulls = torch.randn(self.size, 2, 5, 5, device=self.device) * BEND * Chance(across).happens(0.8)
        return across[:, :, None] + down[..., None] + functional.interpolate(pulls, SIZE, mode="bicubic")

    def _overlaid(self, films: Tensor, sources: Tensor, chosen: np.ndarray, rng: np.random.Generator) -> Tensor:
        """Two chests seen through each other, lungs on lungs. Their ribs and vessels cross as in no real film."""
        count = self.size * 3 // 8
        others = rng.choice(self.negatives, count)
        own, other = self.lungs[chosen[:count]], self.lungs[others]
        scale = (other[:, 2:] - other[:, :2]) / (own[:, 2:] - own[:, :2])
        scales, shifts = self._sent(np.stack([scale, other[:, :2] - own[:, :2] * scale])[..., None, None])
        fitted = _sampled(self._images(others), sources[:count] * scales + shifts)
        films[:count].lerp_(fitted, Chance(fitted).uniform(0.15, 0.42))
        return films

    def _images(self, chosen: np.ndarray) -> Tensor:
        return self.images[self._sent(chosen)][:, None].float()

    def _sent(self, array: np.ndarray) -> Tensor:
        return sent(np.ascontiguousarray(array), self.device)


def _kind(film: TrainingFilm, positive_patients: set[str]) -> int:
    if not film.label.positive:
        return DOUBTFUL if film.label.patient in positive_patients else NEGATIVE
    sides = (film.boxes[:, 2:] - film.boxes[:, :2]) * SIZE
    return BOXED if len(sides) and sides.max() < DIFFUSE_PIXELS else UNBOXED


def _weight(label: LabelledFilm) -> float:
    """Most positive films look ill in other ways, so negatives that do too are drawn more. Screening takes PA films."""
    return (1.5 if label.findings and not label.positive else 1.0) * (0.6 if label.view == "AP" else 1)


def _apart(centres: np.ndarray, has_mass: np.ndarray) -> np.ndarray:
    """Which of `centres` (n, k, 2) keep clear of the earlier ones. The first is the mass's."""
    distances = np.linalg.norm(centres[:, :, None] - centres[:, None], axis=3)
    is_near = distances < 0.7 * NODULE_MM[1]
    is_near[..., 0] = has_mass[:, None] & (distances[..., 0] < MASS_MM[1] / 2)
    return ~np.tril(is_near, -1).any(2)


def _sampled(films: Tensor, sources: Tensor) -> Tensor:
    places = (2 * sources - 1).permute(0, 2, 3, 1)
    return functional.grid_sample(films, places, "bicubic", "border", align_corners=False)


def _filled(films: Tensor, sources: Tensor) -> Tensor:
    """What lay outside a film is black, white, grey or the film's own edge."""
    chance = Chance(films)
    is_outside = ((sources - 0.5).abs() > 0.5).any(1, keepdim=True)
    return films.lerp(chance.uniform(-1.5, 1.5).clamp(0, 1), is_outside * chance.happens(0.6))
