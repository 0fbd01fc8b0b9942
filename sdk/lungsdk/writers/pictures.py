"""Pictures for people: grey images with marks in one colour."""

import io
import math
import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from lungsdk.core.files import PICTURE_SUFFIX
from lungsdk.core.identity import output_stem
from lungsdk.core.result import NOTICE, Result
from lungsdk.imaging.film import Film

# One byte a pixel encodes three times faster than RGB: levels up to WHITE are grey, and the last is the marks' colour.
WHITE, INK = 254, 255
COLOUR = (255, 200, 0)
PALETTE = [level * 255 // WHITE for level in range(WHITE + 1) for _ in range(3)] + [*COLOUR]
SCREEN = 1500


def shown(film: Film) -> Image.Image:
    """The film in grey, at its own size."""
    pixels = film.pixels
    black, white = np.percentile(film.apply_luts(pixels[::8, ::8].astype(np.float32)), [0.1, 99.9])
    if pixels.dtype.kind not in "iu" or pixels.itemsize > 2:
        return grey_picture(film.apply_luts(pixels.astype(np.float32)), black, white)
    # The curve runs once for each stored value, and not once for each pixel.
    words = pixels.view(f"u{pixels.itemsize}")
    every_value = np.arange(256**pixels.itemsize, dtype=words.dtype).view(pixels.dtype)
    table = _levels(film.apply_luts(every_value.astype(np.float32)), black, white)
    return _with_palette(table[words])


def marked_film(picture: Image.Image, result: Result) -> dict[str, bytes]:
    # A scanner may save each patient under one file name, so the pixels are part of the picture's name.
    stem = output_stem(result.input, np.asarray(picture)[::8, ::8].tobytes())
    marked = picture.copy()
    _draw_result(marked, result)
    return {stem + PICTURE_SUFFIX: as_png(marked)}


def screen_sized(picture: Image.Image) -> Image.Image:
    """An unmarked picture in plain grey, shrunk by a whole factor if it is larger than a screen."""
    return Image.fromarray(np.asarray(picture)).reduce(max(1, math.ceil(max(picture.size) / SCREEN)))


def captioned(picture: Image.Image | None, result: Result) -> Image.Image:
    """For a viewer: the verdict in large letters, above the marks or the reason that there are none."""
    page = screen_sized(picture).convert("RGB") if picture else Image.new("RGB", (800, 300))
    if picture and not result.reason:
        _draw_result(page, result, page.width / picture.width)
    size = max(12, page.width // 45)
    lines = textwrap.wrap(result.reason.message, 80) if result.reason else []
    page = ImageOps.expand(page, (0, size * (4 + 2 * len(lines)), 0, 0))
    draw = ImageDraw.Draw(page)
    draw.text((size, size // 2), result.verdict.upper(), COLOUR, ImageFont.load_default(2 * size))
    draw.multiline_text((size, 3 * size), "\n".join(lines), "white", ImageFont.load_default(size))
    return page


def marked_slice(pixels: np.ndarray, heat: np.ndarray | None, result: Result) -> dict[str, bytes]:
    """A slice, crop or film with its candidates, or with its Grad-CAM laid over it."""
    picture = grey_picture(pixels.astype(np.float32), *np.percentile(pixels, [0.1, 99.9]))
    if not result.findings and max(picture.size) < 400:  # or the verdict would hide it
        picture = picture.resize([side * (512 // max(picture.size) + 1) for side in picture.size])
    picture = picture if heat is None else with_heat(picture, heat)
    _draw_result(picture, result)
    return {output_stem(result.input, pixels.tobytes()) + PICTURE_SUFFIX: as_png(picture)}


def with_heat(picture: Image.Image, heat: np.ndarray) -> Image.Image:
    """Red, as strong as `heat` (0 to 1) is, which is stretched over the picture."""
    strength = Image.fromarray((heat * 170).astype(np.uint8)).resize(picture.size, Image.Resampling.BICUBIC)
    return Image.composite(Image.new("RGB", picture.size, (255, 40, 0)), picture.convert("RGB"), strength)


def _draw_result(picture: Image.Image, result: Result, scale: float = 1) -> None:
    draw, unit = ImageDraw.Draw(picture), max(1, round(max(picture.size) / 500))
    font = ImageFont.load_default(11 * unit)
    for mark in (finding for finding in result.findings if finding.region):
        x0, y0, x1, y1 = (round(edge * scale) for edge in mark.region)
        # The line stands off the box, so that it does not hide the lesion's edge.
        draw.rectangle((x0 - 3 * unit, y0 - 3 * unit, x1 + 3 * unit, y1 + 3 * unit), outline=COLOUR, width=unit)
        label(draw, (x0 - 3 * unit, max(0, y0 - 17 * unit)), f"{mark.score:.2f}", font)
    label(draw, (4 * unit, picture.height - 16 * unit), f"{result.verdict.capitalize()}. {NOTICE}.", font)


def grey_picture(values: np.ndarray, black: float, white: float) -> Image.Image:
    return _with_palette(_levels(values, black, white))


def _levels(values: np.ndarray, black: float, white: float) -> np.ndarray:
    return ((values - np.float32(black)) * np.float32(WHITE / (white - black or 1))).clip(0, WHITE).astype(np.uint8)


def _with_palette(levels: np.ndarray) -> Image.Image:
    picture = Image.fromarray(levels)
    picture.putpalette(PALETTE)
    return picture


def label(
    draw: ImageDraw.ImageDraw, at: tuple[int, int], text: str, font: ImageFont.ImageFont | ImageFont.FreeTypeFont
) -> None:
    left, top, right, bottom = draw.textbbox(at, text, font)
    draw.rectangle((left - 2, top - 2, right + 2, bottom + 2), fill=0)
    draw.text(at, text, COLOUR, font)


def as_png(picture: Image.Image) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()
