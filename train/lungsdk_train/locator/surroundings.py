"""What lies around a film: a border, a viewer, a page, or a light box in a room.

Each function paints a float32 canvas around the film's place. `plane` maps shares of the film to the canvas's pixels.
"""

import cv2
import numpy as np

from lungsdk.imaging.perspective import corners_of
from lungsdk_train.cxr.augment import log_uniform
from lungsdk_train.cxr.impostors import smooth_noise
from lungsdk_train.locator.lettering import paragraph

Rng = np.random.Generator
OUTWARD = np.array([-1, -1, 1, 1])
WHOLE = np.array([0.0, 0, 1, 1])


def mapped(plane: np.ndarray, points: np.ndarray) -> np.ndarray:
    return cv2.perspectiveTransform(points[None].astype(float), plane)[0]


def border(canvas: np.ndarray, plane: np.ndarray, rng: Rng) -> None:
    canvas[:] = rng.choice([0, 0, 1, rng.random(), rng.uniform(0, 0.2)])
    if rng.random() < 0.2:
        _panel(canvas, plane, rng.uniform(0, 0.2, 4), float(rng.choice([0, 1, rng.random()])))
    _notes(canvas, int(rng.integers(5)), rng)


def viewer(canvas: np.ndarray, plane: np.ndarray, rng: Rng) -> None:
    side = len(canvas)
    canvas[:] = rng.choice([rng.uniform(0, 0.3), rng.random()])
    _panel(canvas, plane, rng.uniform(0, [0.8, 0.15, 0.8, 0.15]), float(rng.choice([0, 0, rng.uniform(0, 0.2)])))
    for _ in range(rng.integers(1, 5)):
        edge = np.rot90(canvas, rng.integers(4))
        depth, shade = int(log_uniform(rng, 5, 0.22 * side)), rng.random()
        edge[:depth] = shade
        step = rng.integers(6, 40)
        for start in range(rng.integers(step), int(side * rng.uniform(0, 1.2)), step):
            edge[2 : depth - 2, start : start + step - 3] = rng.choice([1 - shade, rng.random()])
    _notes(canvas, int(rng.integers(2, 7)), rng)


def page(canvas: np.ndarray, plane: np.ndarray, rng: Rng) -> None:
    side, paper = len(canvas), rng.uniform(0.75, 1.1)
    canvas[:] = paper
    if rng.random() < 0.3:
        room(canvas, rng)
        _panel(canvas, plane, rng.uniform(0.03, 0.8, 4), paper)
    for _ in range(rng.integers(4)):
        start = rng.uniform(0, [0.5, 0.9]) * side
        box = np.append(start, start + rng.uniform([0.2, 0.02], [0.9, 0.4]) * side)
        paragraph(canvas, box, int(rng.integers(2, 9)), rng.uniform(0, 0.4), rng)


def light_box(canvas: np.ndarray, plane: np.ndarray, rng: Rng) -> None:
    """Or a monitor, or a film held up to a window."""
    room(canvas, rng)
    if rng.random() < 0.85:
        lit = rng.uniform(0, 1, 4) * rng.choice([0.06, 0.2, 0.2, 0.7]) * [1.5, 1, 1.5, 1]
        _panel(canvas, plane, lit + rng.uniform(0, 0.08), rng.random())
        _panel(canvas, plane, lit, rng.uniform(0.8, 1.4) if rng.random() < 0.75 else rng.uniform(0, 0.2))
    if rng.random() < 0.3:  # the film's own unexposed or black rim
        _panel(canvas, plane, rng.uniform(0, 0.07, 4), float(rng.choice([0.02, 0.02, 0.9])))
    _notes(canvas, int(rng.choice([0, 0, 1, 2])), rng)


def room(canvas: np.ndarray, rng: Rng) -> None:
    """Overlapping shapes of every size, which have the statistics of a photograph."""
    side, light = len(canvas), rng.uniform(0.15, 1.1)
    canvas[:] = light * rng.random()
    for x, y, width, height, shade, kind in rng.random((int(log_uniform(rng, 1, 60)), 6)).tolist():
        at, reach = (int(x * side), int(y * side)), (int(4 * 40**width), int(4 * 40**height))
        if kind < 0.5:
            cv2.rectangle(canvas, (at[0] - reach[0], at[1] - reach[1]), at, (light * shade,), -1)
        elif kind < 0.8:
            cv2.ellipse(canvas, (at, reach, kind * 6000), (light * shade,), -1)
        else:
            cv2.line(canvas, at, (int(width * side), int(height * side)), (light * shade,), int(kind * 25) - 19)
    canvas += smooth_noise(rng, side, int(log_uniform(rng, 3, 80))) * np.float32(light * rng.uniform(0, 0.15))
    canvas[:] = cv2.blur(canvas, (int(log_uniform(rng, 1, 9)),) * 2).clip(0)


def add_holders(canvas: np.ndarray, plane: np.ndarray, scale: float, rng: Rng) -> None:
    """Clips or fingers that reach over the edge of a film that is `scale` pixels wide."""
    shade = float(rng.choice([0, rng.random()]))
    for _ in range(rng.integers(1, 5)):
        on_edge = rng.permutation(np.array([rng.random(), rng.integers(2)]))
        size = rng.uniform(0.03, [0.08, 0.18]) * scale
        cv2.ellipse(
            canvas, (mapped(plane, on_edge[None])[0].tolist(), size.tolist(), rng.uniform(0, 180)), (shade,), -1
        )


def end_picture(canvas: np.ndarray, plane: np.ndarray, rng: Rng) -> None:
    """Black beyond the picture's edges, which a closer look at a film near one of them takes in."""
    inside = np.zeros_like(canvas)
    _panel(inside, plane, rng.uniform(0, 0.1, 4) + rng.integers(2, size=4), 1)
    canvas *= inside


def _panel(canvas: np.ndarray, plane: np.ndarray, margins: np.ndarray, shade: float) -> None:
    corners = mapped(plane, corners_of(WHOLE + OUTWARD * margins)).clip(-4000, 4000)
    cv2.fillConvexPoly(canvas, corners.astype(np.int32), (float(shade),))


def _notes(canvas: np.ndarray, count: int, rng: Rng) -> None:
    side = len(canvas)
    for _ in range(count):
        start, height = rng.beta(0.4, 0.5, 2) * 0.92 * side, int(log_uniform(rng, 3, 13))
        box = np.append(start, start + np.array([log_uniform(rng, 8, 90), height * log_uniform(rng, 1, 8)]))
        paragraph(canvas, box, height, float(rng.choice([1, 1, 0, rng.random()])), rng)
