"""What the locator learns from: a film, or something else, somewhere in a picture."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice
from typing import NamedTuple

import cv2
import numpy as np

from lungsdk.imaging.film import to_unit_range
from lungsdk.imaging.perspective import SQUARE, corners_of
from lungsdk.tasks.cxr.locator import CONTENTS
from lungsdk_train.cxr.augment import log_uniform
from lungsdk_train.cxr.contrast import GRID
from lungsdk_train.locator import camera, surroundings
from lungsdk_train.locator.chests import Chest, add_disease, collimate, retoned, to_bytes
from lungsdk_train.locator.network import MAP
from lungsdk_train.locator.surroundings import OUTWARD, WHOLE, mapped

Rng = np.random.Generator
FAULTS = ("several_chests", "blurred", "poor_exposure")
BATCH = ("chest",) * 22 + ("not_frontal_chest",) * 4 + ("partial_lungs",) * 3 + FAULTS
LOST_SHARE = (0.25, 0.65)  # of the lungs' width or height, in a partial film
SURROUNDINGS = (surroundings.border, surroundings.viewer, surroundings.page, *[surroundings.light_box] * 2)


class Scene(NamedTuple):
    """A `picture` and its truth. NaN stands for what is unknown or does not apply."""

    picture: np.ndarray
    content: int  # in CONTENTS
    corners: np.ndarray  # (4, 2) in shares, clockwise from the one at the picture's top left
    turn: int  # quarter turns anticlockwise
    inverted: float
    mirrored: float
    age: float
    lungs: np.ndarray
    covered: np.ndarray


@dataclass(frozen=True)
class Scenes:
    """Draws batches. `chests` are groups of films, each with the share of scenes that it gets."""

    chests: list[tuple[list[Chest], float]]
    laterals: list[Chest]
    impostors: Callable[[Rng], np.ndarray]
    batch: int = len(BATCH)

    def __call__(self, rng: Rng) -> list[np.ndarray]:
        scenes = [self.draw(content, rng) for content in islice(cycle(BATCH), self.batch)]
        pictures, *truth = zip(*scenes, strict=True)
        # Half the bytes for a worker to hand over.
        return [np.array(pictures, np.float16), *(np.array(column, np.float32) for column in truth)]

    def draw(self, content: str, rng: Rng) -> Scene:
        chest = self._impostor(rng) if content == "not_frontal_chest" else self._chest(rng)
        turn = int(rng.integers(1, 4)) if rng.random() < 0.16 else 0
        inverted, mirrored = rng.random() < 0.12, rng.random() < 0.35
        corners = _placement(content, rng)
        crop = _part_of(chest.lungs, rng) if content == "partial_lungs" else _framing(chest.lungs, rng)
        is_masked = content == "partial_lungs" and rng.random() < 0.25
        film = _exposed(chest, content, crop if is_masked else None, rng)
        crop = WHOLE if is_masked else crop
        plane = _homography(SQUARE, corners * GRID)

        canvas = np.zeros((GRID, GRID), np.float32)
        if not np.array_equal(corners, SQUARE):
            SURROUNDINGS[rng.integers(len(SURROUNDINGS))](canvas, plane, rng)
            self._add_neighbours(canvas, corners, plane, content, rng)
        shown = np.roll(corners_of(crop)[[1, 0, 3, 2] if mirrored else slice(None)], -turn, 0)
        black, white = (rng.triangular(0, 0, 0.33), rng.uniform(0.55, 1)) if rng.random() < 0.35 else (0, 1)
        pixels = 1 - film if inverted else film
        _paste(canvas, pixels * np.float32(white - black) + np.float32(black), shown, corners)
        field = _placed_field(chest.field, shown, corners)

        scale = _size(corners) * GRID
        covered = _add_covers(canvas, field, plane, scale, white, rng)
        if not np.array_equal(corners, SQUARE) and rng.random() < 0.15:
            surroundings.add_holders(canvas, plane, scale, rng)
        if rng.random() < 0.35:
            canvas = camera.photographed(canvas, rng)
        if content == "blurred":
            canvas = camera.blurred(canvas, scale * log_uniform(rng, 0.009, 0.025), rng)
        elif rng.random() < (0.7 if content == "not_frontal_chest" else 0.5):
            canvas = camera.blurred(canvas, max(0.4, scale * log_uniform(rng, 0.0015, 0.0048)), rng)
        if rng.random() < 0.5:
            canvas = camera.noisy(canvas, rng)
        if content != "several_chests" and rng.random() < 0.12:
            surroundings.end_picture(canvas, plane, rng)
        return Scene(
            picture=to_unit_range(canvas)[None],
            content=CONTENTS.index(content),
            corners=_in_view(plane),
            turn=turn,
            inverted=inverted,
            mirrored=mirrored,
            age=chest.age,
            lungs=cv2.resize(field.astype(np.float32), (MAP, MAP), interpolation=cv2.INTER_AREA),
            covered=(3 * cv2.resize(covered, (MAP, MAP), interpolation=cv2.INTER_AREA)).clip(0, 1),
        )

    def _chest(self, rng: Rng) -> Chest:
        groups, shares = zip(*self.chests, strict=True)
        group = groups[rng.choice(len(groups), p=np.divide(shares, sum(shares)))]
        return group[rng.integers(len(group))]

    def _impostor(self, rng: Rng) -> Chest:
        if self.laterals and rng.random() < 0.2:
            lateral = self.laterals[rng.integers(len(self.laterals))]
            # A real film's ribs and grain, laid over the smooth projection.
            texture = self._chest(rng).image.astype(np.float32)
            image = lateral.image + rng.uniform(0, 1) * (texture - cv2.blur(texture, (15, 15)))
        elif rng.random() < 0.1:
            image = np.zeros((GRID, GRID), np.float32)
            SURROUNDINGS[rng.integers(len(SURROUNDINGS))](image, np.diag([GRID / 2, GRID / 2, 1]), rng)
        else:
            image = self.impostors(rng)
        return Chest(to_bytes(image), np.zeros((MAP, MAP), np.uint8), np.array([0.15, 0.15, 0.85, 0.85]), math.nan)

    def _add_neighbours(
        self, canvas: np.ndarray, corners: np.ndarray, plane: np.ndarray, content: str, rng: Rng
    ) -> None:
        """A second chest, where there are to be several. Else at times a side view, or a viewer's thumbnails."""
        centre = corners.mean(0)
        axis = int(np.abs(centre - 0.5).argmax())
        beside = SQUARE + np.eye(2)[axis] * np.sign(0.5 - centre[axis]) * rng.uniform(1, 1.1)
        place = mapped(plane, beside) / GRID
        if content == "several_chests":
            _paste(canvas, retoned(self._chest(rng), rng), SQUARE, place)
        elif (chance := rng.random()) < 0.08 and content == "chest":
            _paste(canvas, retoned(self._impostor(rng), rng), SQUARE, place)
        elif chance < 0.16:
            side = max(4, int(_size(corners) * GRID * rng.uniform(0.1, 0.25)))
            edge = canvas[:, :side] if rng.random() < 0.6 else canvas[:, -side:]
            for top in range(8, GRID - side, side + 6)[: rng.integers(1, 5)]:
                edge[top : top + side] = cv2.resize(self._chest(rng).image, (side, side)) / 255


def _exposed(chest: Chest, content: str, opening: np.ndarray | None, rng: Rng) -> np.ndarray:
    """The film as another hospital might have made it, hidden but for the `opening` if there is one."""
    film = retoned(chest, rng, loses_lungs=content == "poor_exposure")
    if content != "poor_exposure":
        add_disease(film, chest.field, rng)
    if opening is not None:
        x0, y0, x1, y1 = (opening * len(film)).astype(int)
        masked = np.full_like(film, rng.choice([0, 0, 1, rng.random()]))
        masked[y0:y1, x0:x1] = film[y0:y1, x0:x1]
        return masked
    if rng.random() < 0.08:
        collimate(film, chest.lungs, rng)
    return film


def _placement(content: str, rng: Rng) -> np.ndarray:
    """The film's corners: filling the picture, as in a closer look with a margin, or anywhere."""
    if content == "several_chests":
        width, height = rng.uniform(0.25, 0.5), rng.uniform(0.4, 1)
        left, top = rng.uniform(0, 1 - 2 * width), rng.uniform(0, 1 - height)
        box = np.array([left, top, left + width, top + height])
        box = box if rng.random() < 0.5 else 1 - box[[2, 3, 0, 1]]
        return corners_of(box if rng.random() < 0.8 else box[[1, 0, 3, 2]]) + rng.normal(0, 0.006, (4, 2))
    view = rng.random() * (0.6 if content in FAULTS else 1)
    if view < 0.27:
        return SQUARE
    if view < 0.36:
        return SQUARE + rng.normal(0, 0.015, (4, 2))
    if view < 0.6:
        box = WHOLE - OUTWARD * rng.normal(0.1, 0.035, 4)
        return _tilted(corners_of(box), rng.normal(0, 3), rng.uniform(0, 0.03), rng)
    size = (rng.triangular(0.14, 0.55, 1.1) * np.exp(rng.uniform(-0.42, 0.42) * np.array([1, -1]))).clip(max=1)
    start = (1 - size) * (rng.beta(2, 2, 2) if rng.random() < 0.7 else rng.beta(0.4, 0.4, 2))
    corners = corners_of(np.append(start, start + size))
    if rng.random() < 0.35:
        return corners
    degrees = np.clip(rng.normal(0, rng.choice([3, 7, 18])), -42, 42)
    return _tilted(corners, degrees, rng.uniform(0, 0.05), rng)


def _tilted(corners: np.ndarray, degrees: float, skew: float, rng: Rng) -> np.ndarray:
    centre, size = corners.mean(0), np.ptp(corners, axis=0)
    skewed = SQUARE - 0.5 + rng.normal(0, 1, (4, 2)).clip(-2, 2) * skew
    rotation = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
    return centre + skewed @ rotation * size


def _framing(lungs: np.ndarray, rng: Rng) -> np.ndarray:
    """The whole film, or one collimated closer to the lungs."""
    if rng.random() < 0.55:
        return WHOLE
    return (lungs + OUTWARD * rng.uniform([0, 0.01, 0, 0.03], [0.2, 0.2, 0.2, 0.35])).clip(0, 1)


def _part_of(lungs: np.ndarray, rng: Rng) -> np.ndarray:
    """A box that cuts deep into the lungs from one side."""
    cuts = -rng.uniform(0, 0.4, 4)
    cuts[rng.integers(4)] = rng.uniform(*LOST_SHARE)
    if rng.random() < 0.12:
        cuts = rng.uniform(0.13, 0.3, 4)
    return (lungs - OUTWARD * cuts * np.tile(lungs[2:] - lungs[:2], 2)).clip(0, 1)


def _paste(canvas: np.ndarray, film: np.ndarray, shown: np.ndarray, corners: np.ndarray) -> None:
    """The part of the film within the corners `shown` goes to `corners`. Both are in shares."""
    side = len(film)
    (x0, y0), (x1, y1) = (shown.min(0) * side).astype(int), np.ceil(shown.max(0) * side).astype(int)
    part, points = film[y0:y1, x0:x1], shown * side - [x0, y0]
    if (width := round(math.sqrt(part.size) / (_size(corners) * GRID))) > 1:  # or shrinking would alias
        part = cv2.blur(part, (width, width))
    inside = np.zeros(canvas.shape, np.uint8)
    cv2.fillConvexPoly(inside, np.rint(corners * GRID - 0.25).clip(-4000, 4000).astype(np.int32), (1,))
    warp = _homography(points - 0.5, corners * GRID - 0.5)
    cv2.copyTo(cv2.warpPerspective(part, warp, canvas.shape, borderMode=cv2.BORDER_REPLICATE), inside, canvas)


def _placed_field(field: np.ndarray, shown: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The lung field as `_paste` would place it, at twice the size of the network's maps."""
    side = 2 * MAP
    inside = cv2.fillConvexPoly(np.zeros((side, side), np.uint8), np.rint(corners * side).astype(np.int32), (1,))
    return inside * cv2.warpPerspective(
        field, _homography(shown * len(field) - 0.5, corners * side - 0.5), (side, side)
    )


def _add_covers(
    canvas: np.ndarray, field: np.ndarray, plane: np.ndarray, scale: float, white: float, rng: Rng
) -> np.ndarray:
    """Labels near the film's edges, and at times labels or glare on the lungs. Returns where they lie."""
    covered = np.zeros_like(canvas)
    for _ in range(rng.choice([0, 0, 0, 1, 2])):
        near_corner = np.abs(rng.integers(2, size=2) - rng.uniform(0.02, 0.14, 2))
        camera.add_label(canvas, covered, mapped(plane, near_corner[None])[0], 0.6 * scale, white, rng)
    sites = np.argwhere(field)[:, ::-1] * (GRID / len(field))
    for _ in range(rng.choice([0, 0, 0, 0, 1, 1, 2])):
        on_lung = len(sites) and rng.random() < 0.8
        at = sites[rng.integers(len(sites))] if on_lung else mapped(plane, rng.random((1, 2)))[0]
        (camera.add_glare if rng.random() < 0.5 else camera.add_label)(canvas, covered, at, scale, white, rng)
    return covered


def _in_view(plane: np.ndarray) -> np.ndarray:
    """The film's corners, less any band of it that lies wholly outside the picture and so cannot be guessed."""
    picture = mapped(np.linalg.inv(plane), SQUARE * GRID)
    return mapped(plane, corners_of(np.append(picture.min(0), picture.max(0)).clip(0, 1))) / GRID


def _size(corners: np.ndarray) -> float:
    return math.sqrt(cv2.contourArea(corners.astype(np.float32)))


def _homography(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return cv2.getPerspectiveTransform(points.astype(np.float32), targets.astype(np.float32))
