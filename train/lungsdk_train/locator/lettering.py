"""Writing, for labels, toolbars and pages."""

import string
from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

LINES, HEIGHT = 400, 24
# Matplotlib's own fonts, so that a run does not depend on those of the machine.
FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSansMono-Bold", "DejaVuSerif", "STIXGeneral")
ALPHABETS = (string.ascii_uppercase, string.ascii_letters + string.digits, string.digits + ":/-", "LRPAO")


def writing(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """The ink of one line, from 0 to 1, shaped (height, width)."""
    line = _lines()[rng.integers(LINES)]
    length = int(np.clip(width * HEIGHT / height * rng.uniform(0.7, 1.5), 4, line.shape[1]))
    return cv2.resize(line[:, :length], (width, height), interpolation=cv2.INTER_AREA)


def paint(canvas: np.ndarray, opacity: np.ndarray, x: int, y: int, shade: float) -> None:
    """Lay `shade` on the canvas through `opacity`, whose top left goes at x, y. What falls outside is lost."""
    opacity = opacity[max(0, -y) :, max(0, -x) :]
    patch = canvas[max(0, y) :, max(0, x) :][: opacity.shape[0], : opacity.shape[1]]
    patch += (np.float32(shade) - patch) * opacity[: patch.shape[0], : patch.shape[1]]


def paragraph(canvas: np.ndarray, box: np.ndarray, height: int, shade: float, rng: np.random.Generator) -> None:
    """Lines of writing that fill `box` (x0, y0, x1, y1)."""
    x0, y0, x1, y1 = box.astype(int).tolist()
    if x1 - x0 < 2:
        return
    line = writing(rng, height, x1 - x0)
    for y in range(y0, y1, int(height * rng.uniform(1.3, 2.5))):
        shifted = np.roll(line, rng.integers(x1 - x0), 1)
        paint(canvas, shifted[:, : int((x1 - x0) * rng.uniform(0.5, 1.1))], x0, y, shade)


@cache
def _lines() -> list[np.ndarray]:
    rng, lines = np.random.default_rng(0), []
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    fonts = [ImageFont.truetype(folder / f"{name}.ttf", HEIGHT + 2) for name in FONTS]
    for _ in range(LINES):
        letters = list(ALPHABETS[rng.integers(len(ALPHABETS))])
        words = ("".join(rng.choice(letters, rng.integers(1, 10))) for _ in range(24))
        line = Image.new("L", (40 * HEIGHT, HEIGHT))
        ImageDraw.Draw(line).text((0, HEIGHT - 2), " ".join(words), 255, fonts[rng.integers(len(fonts))], "ls")
        lines.append(np.asarray(line, np.float32) / 255)
    return lines
