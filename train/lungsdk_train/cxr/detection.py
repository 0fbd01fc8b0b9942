"""What the detector learns from: windows of films with real and inserted nodules, and their loss."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lungsdk_train.cxr.augment import bend, log_uniform, overlay, random_framing, reframe, vary_look
from lungsdk_train.cxr.contrast import SIZE, LocalContrast
from lungsdk_train.cxr.films import TrainingFilm
from lungsdk_train.cxr.network import BOX_UNIT, STRIDE
from lungsdk_train.cxr.nodules import Shadows

WINDOW = 256
CELLS = WINDOW // STRIDE
BOXED, UNBOXED, NEGATIVE = "boxed", "unboxed", "negative"
BATCH = (BOXED, UNBOXED, UNBOXED, *[NEGATIVE] * 5)
MOST_INSERTED = 8
DIFFUSE_PIXELS = 130  # a box this wide outlines a region, not a lesion
# A positive film may hold more nodules than its box, so the rest of it is only weak evidence.
BACKGROUND_WEIGHT = {BOXED: 0.2, UNBOXED: 0.1, NEGATIVE: 1.0}
SELF_LABEL_FROM = 0.2  # share of training after which an unboxed positive film's best mark counts as a nodule
SELF_LABEL_SCORE = 0.1


class Windows:
    """Draws batches of (local contrast, positive weights, negative weights, box targets, is unboxed)."""

    attenuation = (0.0045, 0.016)  # the range of inserted nodules, per millimetre

    def __init__(self, films: list[TrainingFilm], shadows: Shadows) -> None:
        self.shadows = shadows
        self.contrast = LocalContrast()
        self.pools: dict[str, list[TrainingFilm]] = {BOXED: [], UNBOXED: [], NEGATIVE: []}
        for film in films:
            # Most positive films look ill in other ways, so negatives that do too are drawn more often.
            repeats = 2 if film.label.findings and not film.label.positive else 1
            self.pools[_kind(film)] += [film] * repeats

    def __call__(self, rng: np.random.Generator) -> list[np.ndarray]:
        pools = [self.pools[kind] or self.pools[NEGATIVE] for kind in BATCH]
        samples = [self._window(pool[rng.integers(len(pool))], rng) for pool in pools]
        return [np.stack(part) for part in zip(*samples, strict=True)]

    def _overlaid(self, film: TrainingFilm, rng: np.random.Generator) -> np.ndarray:
        if rng.random() > 0.45:
            return film.image
        other = self.pools[NEGATIVE][rng.integers(len(self.pools[NEGATIVE]))]
        return overlay(film.image, film.lungs, other.image, other.lungs, rng.uniform(0.15, 0.45))

    def _window(self, film: TrainingFilm, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        kind = _kind(film)
        warp = random_framing(rng, film.lungs, SIZE)
        image, sites = reframe(self._overlaid(film, rng), warp, rng), _moved(film.sites, warp)
        boxes = [_moved_box(box, warp) for box in film.boxes] if kind == BOXED else []
        if rng.random() < 0.7:
            image, moves = bend(image, np.array([(box[:2] + box[2:]) / 2 for box in boxes]).reshape(-1, 2), rng)
            boxes = [box + np.tile(move, 2) for box, move in zip(boxes, moves, strict=True)]
        corner = _window_corner(sites.mean(0), boxes, 8 if kind == UNBOXED else 45, rng)

        sites = sites[((sites > corner + 4) & (sites < corner + WINDOW - 4)).all(1)]
        for _ in range(rng.integers(MOST_INSERTED + 1) if kind == NEGATIVE and len(sites) else 0):
            diameter = log_uniform(rng, 7.5, 32) if rng.random() < 0.78 else log_uniform(rng, 30, 70)
            centre = rng.choice(sites) + rng.uniform(-2, 2, 2)
            if all(
                np.abs(centre - (box[:2] + box[2:]) / 2).max() > (diameter + np.ptp(box[::2])) * 0.42 for box in boxes
            ):
                boxes.append(self.shadows.cast(image, centre, diameter, self.attenuation, rng))

        positive, background, shapes = _targets([box - np.tile(corner, 2) for box in boxes])
        targets = positive, background * BACKGROUND_WEIGHT[kind], shapes, np.array(kind == UNBOXED)
        return *self.views(image, corner, rng), *targets

    def views(self, image: np.ndarray, corner: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        return [window_of(self.contrast, vary_look(image, rng), corner, WINDOW)]


def window_of(normalise: nn.Module, image: np.ndarray, corner: np.ndarray, side: int) -> np.ndarray:
    whole = normalise(torch.from_numpy(image)[None, None])[0].numpy()
    return whole[:, corner[1] : corner[1] + side, corner[0] : corner[0] + side]


def detection_loss(
    maps: Tensor, positive: Tensor, negative: Tensor, shapes: Tensor, unboxed: Tensor, progress: float
) -> Tensor:
    logits = maps[:, 0]
    scores = logits.sigmoid()
    box_loss = (functional.smooth_l1_loss(maps[:, 1:], shapes, reduction="none", beta=0.1).sum(1) * positive).sum()
    if progress >= SELF_LABEL_FROM:
        best = scores.detach().amax((1, 2), keepdim=True)
        chosen = ((scores == best) & (best > SELF_LABEL_SCORE) & unboxed[:, None, None]).float()
        positive = positive + 0.7 * chosen
        negative = negative * (1 - functional.max_pool2d(chosen, 5, 1, 2))
    missed = positive * (1 - scores) * functional.softplus(-logits)
    false = negative * scores**2 * functional.softplus(logits)
    return (missed.sum() + false.sum() + 0.3 * box_loss) / (3 * len(maps))


def _kind(film: TrainingFilm) -> str:
    if not film.label.positive:
        return NEGATIVE
    sides = (film.boxes[:, 2:] - film.boxes[:, :2]) * SIZE
    return BOXED if len(sides) and sides.max() < DIFFUSE_PIXELS else UNBOXED


def _moved(points: np.ndarray, warp: np.ndarray) -> np.ndarray:
    return points * SIZE @ warp[:, :2].T + warp[:, 2]


def _moved_box(box: np.ndarray, warp: np.ndarray) -> np.ndarray:
    centre = _moved((box[:2] + box[2:]) / 2, warp)
    half = (box[2:] - box[:2]) / 2 * SIZE * np.linalg.norm(warp[:, :2], axis=0)
    return np.concatenate([centre - half, centre + half])


def _window_corner(middle: np.ndarray, boxes: list[np.ndarray], jitter: float, rng: np.random.Generator) -> np.ndarray:
    corner = middle + rng.normal(0, jitter, 2) - WINDOW / 2
    if boxes:
        corner = np.clip(corner, boxes[0][2:] + 16 - WINDOW, boxes[0][:2] - 16)
    return np.clip(corner, 0, SIZE - WINDOW).astype(int)


def _targets(boxes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights that sum to 1 around each box's centre, the cells clear of every box, and each cell's box."""
    cells = (np.mgrid[:CELLS, :CELLS][::-1] + 0.5) * STRIDE
    positive = np.zeros((CELLS, CELLS), np.float32)
    background = np.ones((CELLS, CELLS), np.float32)
    shapes = np.zeros((4, CELLS, CELLS), np.float32)
    for box in boxes:
        sides = (box[2:] - box[:2])[:, None, None]
        offsets = ((box[:2] + box[2:]) / 2)[:, None, None] - cells
        weights = np.exp(-0.5 * ((offsets / np.maximum(sides / 9, 3.2)) ** 2).sum(0))
        weights /= max(weights.sum(), 0.2)
        background[((offsets / (sides / 2 + STRIDE * 0.75)) ** 2).sum(0) < 1] = 0
        shape = np.concatenate([offsets / BOX_UNIT, np.broadcast_to(np.log(sides / BOX_UNIT), offsets.shape)])
        shapes = np.where(weights > positive, shape, shapes).astype(np.float32)
        positive = np.maximum(positive, weights, dtype=np.float32)
    return positive, background, shapes
