"""Pictures for people: grey images with marks in one colour."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lungsdk.film import Film
from lungsdk.outputs import output_stem, write_whole
from lungsdk.result import Result

# One byte a pixel encodes three times faster than RGB: levels up to WHITE are grey, and the last is the marks' colour.
WHITE, INK = 254, 255
COLOUR = (255, 200, 0)
PALETTE = [level * 255 // WHITE for level in range(WHITE + 1) for _ in range(3)] + [*COLOUR]
NOTICE = "Decision support, not a diagnosis"


def save_marked_film(film: Film, result: Result, folder: Path) -> Path:
    """The film at its own size, so that the result's boxes fit it."""
    shown = film.tone(film.pixels.astype(np.float32))
    sample = shown[::8, ::8]
    picture = grey_picture(shown, *np.percentile(sample, [0.1, 99.9]))
    _draw_result(picture, result)
    # A scanner may save each patient under one file name, so the pixels are part of the picture's name.
    return save_png(picture, folder / f"{output_stem(result.input, sample.tobytes())}.marked.png")


def save_classified(pixels: np.ndarray, heat: np.ndarray | None, result: Result, folder: Path) -> Path:
    """A slice, crop or film with its candidates, or with its Grad-CAM laid over it."""
    picture = grey_picture(pixels.astype(np.float32), *np.percentile(pixels, [0.1, 99.9]))
    if not result.findings and max(picture.size) < 400:  # or the verdict would hide it
        picture = picture.resize([side * (512 // max(picture.size) + 1) for side in picture.size])
    picture = picture if heat is None else with_heat(picture, heat)
    _draw_result(picture, result)
    return save_png(picture, folder / f"{output_stem(result.input, pixels.tobytes())}.marked.png")


def with_heat(picture: Image.Image, heat: np.ndarray) -> Image.Image:
    """Red, as strong as `heat` (0 to 1) is, which is stretched over the picture."""
    strength = Image.fromarray((heat * 170).astype(np.uint8)).resize(picture.size, Image.Resampling.BICUBIC)
    return Image.composite(Image.new("RGB", picture.size, (255, 40, 0)), picture.convert("RGB"), strength)


def _draw_result(picture: Image.Image, result: Result) -> None:
    draw, unit = ImageDraw.Draw(picture), max(1, round(max(picture.size) / 500))
    font = ImageFont.load_default(11 * unit)
    for mark in result.findings:
        x0, y0, x1, y1 = mark.box
        # The line stands off the box, so that it does not hide the lesion's edge.
        draw.rectangle((x0 - 3 * unit, y0 - 3 * unit, x1 + 3 * unit, y1 + 3 * unit), outline=COLOUR, width=unit)
        label(draw, (x0 - 3 * unit, max(0, y0 - 17 * unit)), f"{mark.score:.2f}", font)
    verdict = "Flagged" if result.flagged else "Not flagged"
    label(draw, (4 * unit, picture.height - 16 * unit), f"{verdict}. {NOTICE}.", font)


def grey_picture(values: np.ndarray, black: float, white: float) -> Image.Image:
    levels = (values - np.float32(black)) * np.float32(WHITE / (white - black or 1))
    picture = Image.fromarray(levels.clip(0, WHITE).astype(np.uint8))
    picture.putpalette(PALETTE)
    return picture


def label(
    draw: ImageDraw.ImageDraw, at: tuple[int, int], text: str, font: ImageFont.ImageFont | ImageFont.FreeTypeFont
) -> None:
    left, top, right, bottom = draw.textbbox(at, text, font)
    draw.rectangle((left - 2, top - 2, right + 2, bottom + 2), fill=0)
    draw.text(at, text, COLOUR, font)


def save_png(picture: Image.Image, path: Path) -> Path:
    encoded = io.BytesIO()
    picture.save(encoded, "PNG", compress_level=1)
    return write_whole(path, encoded.getvalue())
