"""Tell what a file holds from its first bytes, since scanners' file names say little."""

import re
import stat
from pathlib import Path

from lungsdk.core.errors import Refusal
from lungsdk.core.limits import MAX_FILE_BYTES

JSRT_SIDE = 2048
# A file with one of these names was meant as an image, so it gets an error even if nothing can read it.
IMAGE_SUFFIXES = {".dcm", ".dicom", ".ima", ".png", ".jpg", ".jpeg", ".tif", ".tiff"}
IMAGE_SUFFIXES |= {".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".pdf", ".webp"}
IMAGE_SUFFIXES |= {".dng", ".j2k", ".jp2", ".jxl", ".pgm", ".pnm", ".ppm", ".psd", ".tga"}
SIGNATURES = {
    "png": (b"\x89PNG\r\n\x1a\n",),
    "jpeg": (b"\xff\xd8\xff",),
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "gif": (b"GIF87a", b"GIF89a"),
    "pdf": (b"%PDF-",),
    # Without a preamble, a data set opens with an early element of group 0002 or 0008, in either byte order.
    "dicom": (
        b"DICM\x02\0",
        *(b"\x02\0" + bytes([element, 0]) for element in (0x00, 0x01, 0x02, 0x10)),
        *(b"\x08\0" + bytes([element, 0]) for element in range(0x21)),
        *(b"\0\x08" + bytes([0, element]) for element in range(0x21)),
    ),
}
# Those with a length among their first bytes. An AVIF file may name HEIF's brands too, so it comes first.
PATTERNS = {
    "bmp": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "webp": rb"RIFF.{4}WEBP",
    "avif": rb".{4}ftyp(.{4}){0,6}avi[fs]",
    "heic": rb".{4}ftyp(hei[cxms]|hev[cx]|m[is]f1)",
}


def file_format(path: Path) -> str | None:
    """`nifti`, `jsrt`, or a key of `SIGNATURES` or `PATTERNS`; None for anything else."""
    if not stat.S_ISREG(path.stat().st_mode):  # opening a pipe would wait for ever
        return None
    with path.open("rb") as file:
        start = file.read(132)
    if start[128:] == b"DICM":  # first, because a DICOM preamble may hold a TIFF header
        return "dicom"
    if path.name.lower().endswith((".nii", ".nii.gz")):
        return "nifti"
    if path.suffix.lower() == ".img" and path.stat().st_size == 2 * JSRT_SIDE**2:  # it has no header
        return "jsrt"
    signed = (kind for kind, signatures in SIGNATURES.items() if start.startswith(signatures))
    matching = (kind for kind, pattern in PATTERNS.items() if re.match(pattern, start, re.DOTALL))
    return next(signed, None) or next(matching, None)


def check_file_size(path: Path) -> None:
    size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        raise Refusal("too_large", f"The file has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")
