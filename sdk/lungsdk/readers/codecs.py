"""Compressed DICOM frames, decoded by imagecodecs once their own headers agree with the file's."""

import os
import struct
from typing import NamedTuple

import numpy as np
from pydicom import Dataset, uid

from lungsdk.errors import Refusal

START_OF_FRAME = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
LOSSLESS_FRAMES = {0xC3, 0xF7}
JPEG_LS_FRAME = 0xF7
START_OF_CODESTREAM = b"\xff\x4f\xff\x51"
END_OF_IMAGE = b"\xff\xd9"


class Layout(NamedTuple):
    rows: int
    columns: int
    samples: int


def decode_frame(data: bytes, syntax: uid.UID, header: Dataset) -> tuple[np.ndarray, int]:
    """The frame, and how many of each value's bits count."""
    import imagecodecs  # most films are not compressed, and they need not wait for it

    layout = _layout(header)
    bits = header.get("BitsStored") or header.BitsAllocated
    if syntax == uid.RLELossless:
        return _decode_rle(data, layout, header.BitsAllocated // 8), bits
    if syntax in uid.JPEG2000TransferSyntaxes:
        precision = check_jpeg2000(data, header)
        return imagecodecs.jpeg2k_decode(data, numthreads=os.cpu_count()), precision
    if not syntax.name.startswith("JPEG") or syntax.name.startswith("JPEG XL"):
        raise Refusal("unsupported_encoding", f"The transfer syntax {syntax.name} is not supported")
    claimed, precision, kind = _jpeg_layout(data)
    _check(data, claimed, layout)
    if kind == JPEG_LS_FRAME:
        pixels = imagecodecs.jpegls_decode(data)
    else:
        # The same space in and out leaves colour as it is stored, as the other decoders do.
        space = "GRAYSCALE" if layout.samples == 1 else "RGB"
        pixels = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)
    # Lossy coding overshoots the stored range, and masking would wrap white round to black.
    return pixels, min(bits, precision) if kind in LOSSLESS_FRAMES else precision


def check_jpeg2000(data: bytes, header: Dataset) -> int:
    """Returns the precision in bits."""
    claimed, precision = _jpeg2000_layout(data)
    _check(data, claimed, _layout(header))
    return precision


def _layout(header: Dataset) -> Layout:
    return Layout(header.Rows, header.Columns, header.get("SamplesPerPixel") or 1)


def _check(data: bytes, claimed: Layout, expected: Layout) -> None:
    if claimed != expected:
        raise Refusal("corrupt_file", "The compressed image is not of the size that the header gives")
    # JPEG decoders paint what is missing grey, and only warn.
    if END_OF_IMAGE not in data.rstrip(b"\0")[-16:]:
        raise Refusal("corrupt_file", "The compressed image is cut short")


def _jpeg_layout(data: bytes) -> tuple[Layout, int, int]:
    at = 2
    while (marker := data[at + 1]) not in START_OF_FRAME:
        at += 1 if marker == 0xFF else 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    precision, *layout = struct.unpack_from(">BHHB", data, at + 4)
    return Layout(*layout), precision, marker


def _jpeg2000_layout(data: bytes) -> tuple[Layout, int]:
    at = data.index(START_OF_CODESTREAM) + 8
    right, bottom, left, top, tile_width, tile_height, _, _, samples, depth = struct.unpack_from(">8IHB", data, at)
    # The decoder allocates for every tile before it reads one, and each real tile takes 14 bytes or more.
    if 14 * (right // tile_width) * (bottom // tile_height) > len(data):
        raise Refusal("corrupt_file", "The compressed image claims more tiles than it holds")
    return Layout(bottom - top, right - left, samples), (depth & 0x7F) + 1


def _decode_rle(data: bytes, layout: Layout, width: int) -> np.ndarray:
    import imagecodecs

    count, *starts = struct.unpack_from("<16I", data)
    if count != layout.samples * width or width not in (1, 2, 4):
        raise Refusal("corrupt_file", "The compressed image is not of the depth that the header gives")
    size = layout.rows * layout.columns
    pixels = np.empty((layout.rows, layout.columns, layout.samples, width), np.uint8)
    for segment, (start, end) in enumerate(zip(starts[:count], [*starts[1:count], len(data)], strict=True)):
        plane = imagecodecs.packbits_decode(data[start:end], out=size + 128)
        sample, byte = divmod(segment, width)  # each sample's high byte comes first
        pixels[:, :, sample, width - 1 - byte] = np.frombuffer(plane, np.uint8, size).reshape(layout[:2])
    return pixels.view(f"<u{width}").reshape(layout if layout.samples > 1 else layout[:2])
