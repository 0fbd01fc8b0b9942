"""A clean film as it may reach a clinic's computer: framed, captured, scanned, photographed or badly exported.

These scenes judge the locator, so they share no code with those that it is trained on. They are drawn in colour with
Pillow, at a real picture's size, and a photograph is a pinhole camera's view of a wall.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont, ImageOps
from pydicom import Dataset, uid

from support.dicoms import dicom

Rng = np.random.Generator
Point = tuple[float, float]
PHONE = (1440, 1080)
WORDS = (
    "DOE^JANE",
    "ID 0048213",
    "CHEST PA",
    "2024-03-18 09:41",
    "kV 110  mAs 3.2",
    "W 4096 L 2048",
    "District Hospital",
)


@dataclass(frozen=True)
class Staged:
    """The `picture`, and the matrix (3, 3) that takes the clean film's pixels to its own."""

    picture: np.ndarray | Dataset
    matrix: np.ndarray

    def to_film(self, x: float, y: float) -> np.ndarray:
        point = np.linalg.solve(self.matrix, [x, y, 1])
        return point[:2] / point[2]


def bordered(film: Image.Image, rng: Rng) -> Staged:
    left, top, right, bottom = (rng.uniform(0.1, 0.35, 4) * film.width).astype(int).tolist()
    shade = int(rng.choice([0, 0, 40, 255]))
    picture = ImageOps.expand(film, (left, top, right, bottom), shade)
    _write(picture, (8, 8), rng.choice(WORDS), 16, 255 - shade)
    _write(picture, (picture.width - 150, picture.height - 26), rng.choice(WORDS), 16, 255 - shade)
    return Staged(np.asarray(picture), _placing(1, left, top))


def captured(film: Image.Image, rng: Rng) -> Staged:
    """A 16:9 viewer with a toolbar, a list of studies and text in the corners."""
    screen = Image.new("RGB", (1600, 900))
    draw, chrome = ImageDraw.Draw(screen), _colour(rng, *((30, 70) if rng.random() < 0.6 else (200, 240)))
    panel = int(rng.integers(150, 320))
    for box in ((0, 0, 1600, 70), (0, 0, panel, 900), (0, 868, 1600, 900)):
        draw.rectangle(box, chrome)
    for x in range(12, int(rng.integers(600, 1500)), 52):
        draw.rounded_rectangle((x, 24, x + 38, 62), 6, _colour(rng, 60, 220), "gray")
    for y in range(240, 800, 34):
        _write(screen, (10, y), rng.choice(WORDS), 14, "gray")
    screen.paste(film.resize((120, 120)), (14, 96))
    scale = rng.uniform(620, 790) / film.height
    shown = _scaled(film, scale)
    left, top = (1600 + panel - shown.width) // 2 + int(rng.integers(-90, 90)), 74 + (790 - shown.height) // 2
    screen.paste(shown, (left, top))
    for corner in ((panel + 10, 80), (1420, 80), (panel + 10, 790), (1420, 790)):
        _write(screen, corner, "\n".join(rng.choice(WORDS, 3)), 17, rng.choice(["white", "yellow"]))
    return Staged(np.asarray(screen.convert("L")), _placing(scale, left, top))


def scanned(film: Image.Image, rng: Rng) -> Staged:
    """In the corner of an A4 page, a little askew, with a report beside it."""
    page = Image.new("L", (1240, 1754), int(rng.integers(232, 256)))
    scale = rng.uniform(0.4, 0.62) * page.width / film.width
    shown = _scaled(film, scale).point(lambda level: 14 + level * 0.88)
    at_right, at_foot = rng.integers(2, size=2).tolist()
    margin = int(rng.integers(15, 90))
    left = page.width - shown.width - margin if at_right else margin
    top = page.height - shown.height - margin if at_foot else margin
    page.paste(shown, (left, top))
    report = "\n".join("  ".join(rng.choice(WORDS, 4)) for _ in range(rng.integers(1, 14)))
    _write(page, (110, 120 if at_foot else 1000), report, 24, 30)
    skew = _placing(1, 620, 877) @ _rotation(np.radians(rng.uniform(-2, 2)), 0, 1) @ _placing(1, -620, -877)
    picture = _warped(page, skew, page.size, 245)
    return Staged(_as_jpeg(picture, 3, rng), skew @ _placing(scale, left, top))


def photographed(film: Image.Image, rng: Rng, fill: float, is_screen: bool = False) -> Staged:
    """On a light box or a monitor in a room, taking up `fill` of the width of a phone's picture."""
    size = PHONE[::-1] if fill > 0.7 or rng.random() < 0.5 else PHONE
    wall = _room(int(rng.integers(len(_ROOMS)))).copy()
    left, top = (wall.width - film.width) // 2, (wall.height - film.height) // 2
    lit = np.array([left, top, left + film.width, top + film.height]) + rng.uniform(8, [200, 70, 200, 70]) * [
        -1,
        -1,
        1,
        1,
    ]
    draw = ImageDraw.Draw(wall)
    draw.rectangle((lit + 18 * np.array([-1, -1, 1, 1])).tolist(), _colour(rng, 20, 190))
    draw.rectangle(lit.tolist(), (8, 8, 12) if is_screen else _colour(rng, 235, 256))
    gamma = rng.uniform(0.8, 1.3)
    toned = film.point(lambda level: 255 * (level / 255) ** gamma)
    wall.paste(ImageOps.colorize(toned, _colour(rng, 6, 30), _colour(rng, 205, 245)), (left, top))
    if not is_screen:
        draw.rectangle((left + film.width / 2 - 30, top - 16, left + film.width / 2 + 30, top + 8), "dimgray")

    distance, (yaw, pitch, roll) = 1.8 * film.width, np.radians(rng.uniform(-1, 1, 3) * [12, 10, 6])
    pose = _rotation(roll, 0, 1) @ _rotation(yaw, 0, 2) @ _rotation(pitch, 1, 2)
    pose[:, 2] = 0, 0, distance
    focal = fill * size[0] / film.width * distance
    slack = (np.array(size) - fill * size[0]) / 2
    lens = _placing(focal, *(np.array(size) / 2 + rng.uniform(-0.4, 0.4, 2) * slack))
    view = lens @ pose @ _placing(1, -wall.width / 2, -wall.height / 2)
    picture = _warped(wall.convert("L"), view, size, 60).filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 1.6)))
    x, y = np.linspace(-1, 1, size[0], dtype="f4"), np.linspace(-1, 1, size[1], dtype="f4")[:, None]
    light = 1 + rng.uniform(-0.1, 0.1) * x + rng.uniform(-0.1, 0.1) * y - rng.uniform(0, 0.1) * (x * x + y * y)
    if is_screen:
        light *= 1 + 0.05 * np.sin(rng.uniform(120, 400) * (x + 0.1 * y * y) + rng.uniform(-150, 150) * y)
    return Staged(_as_jpeg(np.asarray(picture) * light, 4, rng), view @ _placing(1, left, top))


def shuttered(film: Image.Image, rng: Rng) -> Staged:
    """The detector is larger than the exposed field, and only the header hides the rest."""
    left, top, right, bottom = (rng.uniform(0.1, 0.4, 4) * film.width).astype(int).tolist()
    pixels = rng.normal(3600, 250, (top + film.height + bottom, left + film.width + right)).clip(0, 4095)
    pixels[top:-bottom, left:-right] = 16.0 * np.asarray(film)
    shutter: dict[str, Any] = {
        "ShutterShape": "RECTANGULAR",
        "ShutterLeftVerticalEdge": left + 1,
        "ShutterRightVerticalEdge": left + film.width,
        "ShutterUpperHorizontalEdge": top + 1,
        "ShutterLowerHorizontalEdge": top + film.height,
    }
    return Staged(dicom(pixels.astype(np.uint16), **shutter), _placing(1, left, top))


def windowed(film: Image.Image, rng: Rng) -> Staged:
    """A narrow window, which at times misses the pixels altogether."""
    centre = int(rng.integers(800, 3400)) if rng.random() < 0.8 else 20000
    pixels = np.asarray(film).astype(np.uint16) * 16
    return Staged(dicom(pixels, WindowCenter=centre, WindowWidth=int(rng.integers(300, 1500))), np.eye(3))


def unprocessed(film: Image.Image, rng: Rng) -> Staged:
    """Values in proportion to the X-rays that reached the detector."""
    counts = 50 + 15000 * np.exp(-rng.uniform(3, 5) * np.asarray(film) / 255)
    raw: dict[str, Any] = {
        "SOPClassUID": uid.DigitalXRayImageStorageForProcessing,
        "Modality": "DX",
        "PresentationIntentType": "FOR PROCESSING",
        "PhotometricInterpretation": "MONOCHROME1",
        "PixelIntensityRelationship": "LIN",
        "PixelIntensityRelationshipSign": 1,
    }
    return Staged(dicom(counts.astype(np.uint16), **raw), np.eye(3))


def turned(film: Image.Image, rng: Rng) -> Staged:
    pixels, matrix = np.asarray(film), np.eye(3)
    for _ in range(rng.integers(1, 4)):
        matrix = np.array([[0, 1, 0], [-1, 0, pixels.shape[1]], [0, 0, 1]]) @ matrix
        pixels = np.rot90(pixels)
    return Staged(np.ascontiguousarray(pixels), matrix)


def negative(film: Image.Image, rng: Rng) -> Staged:
    return Staged(np.asarray(ImageOps.invert(film)), np.eye(3))


def with_glare(film: Image.Image, at: Point, size: float, rng: Rng) -> Image.Image:
    """A flash's reflection, whose core is `size` of the film's width across."""
    radius, spot = size * film.width / 2, Image.new("L", film.size)
    tall = radius * rng.uniform(0.7, 1.4)
    ImageDraw.Draw(spot).ellipse((at[0] - radius, at[1] - tall, at[0] + radius, at[1] + tall), 255)
    spot = spot.filter(ImageFilter.GaussianBlur(radius * rng.uniform(0.2, 0.6)))
    return ImageChops.add(film, spot) if rng.random() < 0.5 else ImageChops.screen(film, spot)


def with_label(film: Image.Image, at: Point, size: float, rng: Rng) -> Image.Image:
    """Burnt-in letters or a sticker, about `size` of the film's width high."""
    film, text = film.copy(), str(rng.choice(["R", "L", "PA", "ERECT", "0048213", "AP 12"]))
    draw, font = ImageDraw.Draw(film), ImageFont.load_default(round(size * film.width))
    if is_sticker := rng.random() < 0.5:
        draw.rectangle(np.add(draw.textbbox(at, text, font, "mm"), [-4, -4, 4, 4]).tolist(), 245)
    draw.text(at, text, 20 if is_sticker else 255, font, "mm")
    return film


SCENES: dict[str, Callable[[Image.Image, Rng], Staged]] = {
    "In a flat border with two labels": bordered,
    "In a 16:9 screen capture": captured,
    "Photographed, filling 80% of the width": partial(photographed, fill=0.8),
    "Photographed, filling 60% of the width": partial(photographed, fill=0.6),
    "Photographed on a monitor, with moire": partial(photographed, fill=0.65, is_screen=True),
    "Scanned in the corner of a page": scanned,
    "With a display shutter": shuttered,
    "Under a narrow window": windowed,
    "FOR PROCESSING": unprocessed,
    "Turned": turned,
    "As a negative": negative,
}
_ROOMS = ("coffee", "brick", "rocket", "astronaut", "chelsea", "gravel", None, None)


@cache
def _room(number: int) -> Image.Image:
    """One of the photographs that come with scikit-image, or a bare wall."""
    from skimage import data

    name = _ROOMS[number]
    photograph = Image.fromarray(getattr(data, name)()) if name else Image.new("L", (1, 1), 110 * (number % 2) + 70)
    return photograph.convert("RGB").resize((1700, 1700)).point(lambda level: 0.7 * level)


def _colour(rng: Rng, low: int, high: int) -> tuple[int, ...]:
    return tuple((rng.integers(low, high) + rng.integers(-8, 9, 3)).clip(0, 255).tolist())


def _write(picture: Image.Image, at: Point, text: str, size: int, colour: int | str) -> None:
    ImageDraw.Draw(picture).multiline_text(at, str(text), colour, ImageFont.load_default(size))


def _scaled(film: Image.Image, scale: float) -> Image.Image:
    return film.resize((round(film.width * scale), round(film.height * scale)))


def _placing(scale: float, left: float, top: float) -> np.ndarray:
    return np.array([[scale, 0, left], [0, scale, top], [0, 0, 1]])


def _rotation(angle: float, first_axis: int, second_axis: int) -> np.ndarray:
    matrix, axes = np.eye(3), [first_axis, second_axis]
    matrix[np.ix_(axes, axes)] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    return matrix


def _warped(picture: Image.Image, matrix: np.ndarray, size: tuple[int, int], fill: int) -> Image.Image:
    back = np.linalg.inv(matrix)
    terms = (back / back[2, 2]).ravel()[:8].tolist()
    return picture.transform(size, Image.Transform.PERSPECTIVE, terms, Image.Resampling.BILINEAR, fillcolor=fill)


def _as_jpeg(picture: Any, noise: float, rng: Rng) -> np.ndarray:
    """With a sensor's `noise`, as a standard deviation in grey levels."""
    levels, file = np.asarray(picture, np.float32), io.BytesIO()
    levels = levels + (rng.random(levels.shape, np.float32) - 0.5) * (noise * 12**0.5)
    Image.fromarray(levels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=int(rng.integers(70, 93)))
    return np.asarray(Image.open(file))
