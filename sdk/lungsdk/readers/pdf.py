"""A one-page PDF scan as a grey picture."""

import threading
from contextlib import closing
from typing import BinaryIO

import pypdfium2
from PIL import Image

from lungsdk.core.errors import Refusal

POINTS_PER_INCH = 72
DPI = 150  # of a page without an image
MOST_PIXELS = 16_000_000
_one_at_a_time = threading.Lock()  # PDFium may not be called from two threads at once


def rendered_page(file: BinaryIO) -> Image.Image:
    """The page as a viewer shows it, at about the resolution of its largest image."""
    with _one_at_a_time, pypdfium2.PdfDocument(file.read()) as document:
        if len(document) > 1:
            raise Refusal("several_frames", f"The PDF file has {len(document)} pages")
        page = document[0]
        area = page.get_width() * page.get_height()
        scale = min(_scale_of_scan(page), (MOST_PIXELS / area) ** 0.5)
        with closing(page.render(scale=scale, grayscale=True)) as bitmap:
            return bitmap.to_pil().copy()


def _scale_of_scan(page: pypdfium2.PdfPage) -> float:
    """Pixels to a point. A film is never drawn larger than it was scanned, so that one too small is still refused."""
    scans = [
        (image.get_px_size(), image.get_bounds()) for image in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])
    ]
    if not scans:
        return DPI / POINTS_PER_INCH
    (width, height), (left, bottom, right, top) = max(scans, key=lambda scan: scan[0][0] * scan[0][1])
    # Just under, because the page's size is rounded up.
    return (width * height / ((right - left) * (top - bottom))) ** 0.5 * (1 - 1e-6)
