"""Picture files and arrays, as grey pixels."""

import pkgutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin

from lungsdk.core.errors import Refusal
from lungsdk.core.limits import check_pixels
from lungsdk.readers.dicom.codecs import END_OF_IMAGE

# Image.open would apply Pillow's process-wide pixel limit before ours, so the format's own class opens the file.
OPENERS = {
    "avif": "PIL.AvifImagePlugin:AvifImageFile",
    "bmp": "PIL.BmpImagePlugin:BmpImageFile",
    "gif": "PIL.GifImagePlugin:GifImageFile",
    "heic": "pi_heif.as_plugin:HeifImageFile",
    "jpeg": "PIL.JpegImagePlugin:JpegImageFile",
    "pdf": "lungsdk.readers.pdf:rendered_page",
    "png": "PIL.PngImagePlugin:PngImageFile",
    "tiff": "PIL.TiffImagePlugin:TiffImageFile",
    "webp": "PIL.WebPImagePlugin:WebPImageFile",
}
ANIMATED = ("avif", "gif", "webp")
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# EXIF orientation: whether to transpose, then the step along rows and along columns.
UPRIGHT = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}


def read_raster(path: Path, kind: str) -> np.ndarray:
    """The picture as a viewer shows it: upright, and at its full bit depth."""
    # Given a path, Pillow maps a plain TIFF file and garbles it if its orientation swaps the sides.
    with path.open("rb") as file, _opener(kind)(file) as image:
        check_pixels(image.height, image.width)
        if kind == "tiff" and _has_second_page(image):
            raise Refusal("several_frames", "The TIFF file has several pages")
        if kind in ANIMATED and getattr(image, "is_animated", False):
            raise Refusal("several_frames", "The picture is an animation")
        if kind == "png" and image.mode in ("L", "I;16") and (pixels := _plain_png(path)) is not None:
            return to_grey(pixels)
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if _is_deep_colour(image, path):
            import imagecodecs

            decode = imagecodecs.png_decode if kind == "png" else imagecodecs.tiff_decode
            pixels = decode(path.read_bytes())
            if image.getexif().get(ExifTags.Base.PlanarConfiguration) == 2:
                pixels = np.moveaxis(pixels, 0, -1)
        elif kind == "jpeg" and image.mode == "L":
            pixels = _grey_jpeg(path, image)
        else:
            pixels = np.asarray(image if image.mode[0] in "IF" or image.mode == "L" else image.convert("L"))
            if kind == "tiff":
                return _white_is_high(image, to_grey(pixels))  # Pillow has already turned it
    transpose, down, across = UPRIGHT.get(orientation, (0, 1, 1))
    grey = to_grey(pixels)
    return (grey.T if transpose else grey)[::down, ::across]


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """(rows, columns) from grey, grey with alpha, RGB or RGBA. Alpha is ignored."""
    if (
        pixels.dtype.kind not in "buif"
        or not pixels.size
        or pixels.ndim < 2
        or pixels.shape[2:] > (4,)
        or pixels.ndim > 3
    ):
        raise Refusal("invalid_array", f"An array of {pixels.dtype} shaped {pixels.shape} is not one image")
    check_pixels(*pixels.shape[:2])
    if pixels.ndim == 3:
        pixels = pixels[..., :3] @ LUMA if pixels.shape[2] >= 3 else pixels[..., 0]
    if pixels.dtype.kind == "f" and not max(abs(float(pixels.min())), abs(float(pixels.max()))) < 1e30:
        raise Refusal("invalid_array", "The image holds values that are not finite")
    return pixels


@cache
def _opener(kind: str) -> Callable[[BinaryIO], Image.Image]:
    """Imported when it is first needed. HEIC and PDF each have an extra of that name."""
    try:
        return pkgutil.resolve_name(OPENERS[kind])
    except ImportError as error:
        remedy = f'Save it as JPEG or PNG, or in a clone of lungsdk run: pip install ".[{kind}]"'
        raise Refusal("unsupported_encoding", f"{kind.upper()} files need an extra library", remedy) from error


def _plain_png(path: Path) -> np.ndarray | None:
    """libpng is a quarter quicker than Pillow on a grey picture, but knows nothing of orientation."""
    import imagecodecs

    data = path.read_bytes()
    metadata = data[: data.find(b"IDAT")] + data[data.rfind(b"IDAT") :]
    is_plain = not any(mark in metadata for mark in (b"eXIf", b"type exif", b"Orientation"))
    return imagecodecs.png_decode(data) if is_plain else None


def _grey_jpeg(path: Path, image: Image.Image) -> np.ndarray:
    """imagecodecs saves Pillow's copies, but would paint the rest of a file that is cut short grey."""
    import imagecodecs

    data = path.read_bytes()
    return imagecodecs.jpeg8_decode(data) if data.endswith(END_OF_IMAGE) else np.asarray(image)


def _has_second_page(image: Image.Image) -> bool:
    """Whether a TIFF file holds a second image that is not just a thumbnail of the first."""
    if not getattr(image, "is_animated", False):
        return False
    image.seek(1)
    is_thumbnail = image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1
    image.seek(0)
    return not is_thumbnail


def _is_deep_colour(image: Image.Image, path: Path) -> bool:
    """Whether this is 16-bit colour, of which Pillow would keep only the high byte."""
    if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "TIFF"):
        return False
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return image.tag_v2[ExifTags.Base.BitsPerSample][0] == 16
    with path.open("rb") as file:
        return file.read(25)[24] == 16  # the bit depth in IHDR


def _white_is_high(image: Image.Image, pixels: np.ndarray) -> np.ndarray:
    """Pillow applies TIFF's WhiteIsZero only up to 8 bits."""
    white_is_zero = image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
    return -pixels.astype(np.float32) if white_is_zero and image.mode[0] in "IF" else pixels
