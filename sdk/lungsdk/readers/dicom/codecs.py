"""Compressed DICOM frames, decoded by imagecodecs once their own headers agree with the file's."""

import os
import struct
from typing import NamedTuple

import numpy as np
from pydicom import Dataset, uid

from lungsdk.core.errors import Refusal

START_OF_FRAME = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
LOSSLESS_FRAMES = {0xC3, 0xF7}
JPEG_LS_FRAME = 0xF7
START_OF_CODESTREAM = b"\xff\x4f\xff\x51"
END_OF_IMAGE = b"\xff\xd9"
RLE_PADDING = 128  # bytes that an encoder may leave at the end of a segment


class FrameShape(NamedTuple):
    rows: int
    columns: int
    samples: int


def decode_frame(data: bytes, syntax: uid.UID, header: Dataset) -> tuple[np.ndarray, int]:
    """The frame, and how many of each value's bits count."""
    import imagecodecs  # most films are not compressed, and they need not wait for it

    shape = _shape(header)
    bits = header.get("BitsStored") or header.BitsAllocated
    if syntax == uid.RLELossless:
        return _decode_rle(data, shape, header.BitsAllocated // 8), bits
    if syntax in uid.JPEG2000TransferSyntaxes:
        precision = _check_jpeg2000(data, header)
        return imagecodecs.jpeg2k_decode(data, numthreads=os.cpu_count()), precision
    if not syntax.name.startswith("JPEG") or syntax.name.startswith("JPEG XL"):
        raise Refusal("unsupported_encoding", f"The transfer syntax {syntax.name} is not supported")
    claimed, precision, kind = _jpeg_shape(data)
    _check(data, claimed, shape)
    if kind == JPEG_LS_FRAME:
        pixels = imagecodecs.jpegls_decode(data)
    else:
        # The same space in and out leaves colour as it is stored, as the other decoders do.
        space = "GRAYSCALE" if shape.samples == 1 else "RGB"
        pixels = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)
    # Lossy coding overshoots the stored range, and masking would wrap white round to black.
    return pixels, min(bits, precision) if kind in LOSSLESS_FRAMES else precision


def decode_reduced(data: bytes, header: Dataset, levels: int) -> np.ndarray | None:
    """A JPEG 2000 frame without its finest wavelet `levels`, which hold most of its bytes.

    That is every 2**levels-th pixel of the smoothed frame. None where only the full decoder will do.
    """
    import imagecodecs

    _check_jpeg2000(data, header)
    left, top = struct.unpack_from(">2I", data, data.index(START_OF_CODESTREAM) + 16)
    try:
        pixels = imagecodecs.jpeg2k_decode(data, skipres=levels, numthreads=os.cpu_count())
    except (imagecodecs.Jpeg2kError, ValueError):  # too few levels, or damage that the full decoder will name
        return None
    sign_agrees = (pixels.dtype.kind == "i") == bool(header.get("PixelRepresentation"))
    return pixels if pixels.ndim == 2 and sign_agrees and not (left or top) else None


def _check_jpeg2000(data: bytes, header: Dataset) -> int:
    """Returns the precision in bits."""
    claimed, precision = _jpeg2000_shape(data)
    _check(data, claimed, _shape(header))
    return precision


def _shape(header: Dataset) -> FrameShape:
    return FrameShape(header.Rows, header.Columns, header.get("SamplesPerPixel") or 1)


def _check(data: bytes, claimed: FrameShape, expected: FrameShape) -> None:
    if claimed != expected:
        raise Refusal("corrupt_file", "The compressed image is not of the size that the header gives")
    # JPEG decoders paint what is missing grey, and only warn.
    if END_OF_IMAGE not in data.rstrip(b"\0")[-16:]:
        raise Refusal("corrupt_file", "The compressed image is cut short")


def _jpeg_shape(data: bytes) -> tuple[FrameShape, int, int]:
    at = 2
    while (marker := data[at + 1]) not in START_OF_FRAME:
        at += 1 if marker == 0xFF else 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    precision, *shape = struct.unpack_from(">BHHB", data, at + 4)
    return FrameShape(*shape), precision, marker


def _jpeg2000_shape(data: bytes) -> tuple[FrameShape, int]:
    at = data.index(START_OF_CODESTREAM) + 8
    right, bottom, left, top, tile_width, tile_height, _, _, samples, depth = struct.unpack_from(">8IHB", data, at)
    # The decoder allocates for every tile before it reads one, and each real tile takes 14 bytes or more.
    if 14 * (right // tile_width) * (bottom // tile_height) > len(data):
        raise Refusal("corrupt_file", "The compressed image claims more tiles than it holds")
    return FrameShape(bottom - top, right - left, samples), (depth & 0x7F) + 1


def _decode_rle(data: bytes, shape: FrameShape, width: int) -> np.ndarray:
    import imagecodecs

    (segments,) = struct.unpack_from("<I", data)
    if segments != shape.samples * width or width not in (1, 2, 4):
        raise Refusal("corrupt_file", "The compressed image is not of the depth that the header gives")
    size = shape.rows * shape.columns
    # As bytes, since in wider words the decoder would hide a segment that is cut short.
    decoded = imagecodecs.dicomrle_decode(data, np.uint8, out=segments * (size + RLE_PADDING))
    planes = np.frombuffer(decoded, np.uint8).reshape(shape.samples, width, -1)[..., :size]
    words = planes[:, 0].astype(f"u{width}")
    for byte in range(1, width):  # each sample's high byte comes first
        words = words << 8 | planes[:, byte]
    return words.T.reshape(shape if shape.samples > 1 else shape[:2])
