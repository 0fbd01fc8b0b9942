"""A JPEG 2000 frame without its finest wavelet levels, which hold most of its bytes and nothing that a model sees."""

import io
import os
import struct
from typing import Any

import numpy as np
from PIL import Jpeg2KImagePlugin

from lungsdk.readers.codecs import START_OF_CODESTREAM

os.environ.setdefault("OPJ_NUM_THREADS", "ALL_CPUS")  # Pillow has no other way to give its decoder threads


def decode_reduced(data: bytes, levels: int, signed: bool) -> np.ndarray | None:
    """Every 2**levels-th pixel of the smoothed frame. None where only the full decoder will do."""
    codestream = data[data.index(START_OF_CODESTREAM) :]
    width, height, left, top, samples, depth = struct.unpack_from(">4I16xHB", codestream, 8)
    bits = (depth & 0x7F) + 1
    if left or top or samples != 1 or bits > 16 or bool(depth & 0x80) != signed:
        return None
    try:
        image = Jpeg2KImagePlugin.Jpeg2KImageFile(io.BytesIO(codestream))
        # Pillow's own `reduce` rounds the size to the nearest, and then fails on half of all sizes. It must round up.
        image._size = size = (-(-width >> levels), -(-height >> levels))
        tile: Any = image.tile[0]
        image.tile = [tile._replace(extents=(0, 0, *size), args=(tile.args[0], levels, *tile.args[2:]))]
        pixels = np.asarray(image)
    except OSError:  # too few levels, or damage that the full decoder will name
        return None
    stored = pixels >> (8 * pixels.itemsize - bits)  # Pillow fills each word from the top, and lifts signed values
    return stored.astype(np.int32) - 2 ** (bits - 1) if signed else stored
