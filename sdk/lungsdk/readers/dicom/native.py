"""Uncompressed grey DICOM pixels, read straight from where they lie."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset

from lungsdk.core.errors import Refusal

SPARE_SAMPLE_BYTES = 2**20
SMALL_TRAILER = 1 / 16  # of a frame
NOISE = 4  # times as rough as the picture


class NativeFrame:
    """One frame of the `length` bytes of pixel data at which `stream` stands.

    `swapped` is the size in bytes of its big-endian words, or 0.
    """

    def __init__(self, stream: Any, length: int, header: Dataset, frame: int, frames: int, swapped: int) -> None:
        allocated = header.BitsAllocated
        self.shape, self._width = (header.Rows, header.Columns), allocated // 8
        size = self.shape[0] * self.shape[1] * self._width
        self._stream, self._start, self._swapped = stream, stream.tell() + frame * size, swapped
        spare = length - size * frames
        is_padding = 0 <= spare < max(256, min(self.shape) * self._width)
        if not is_padding and (spare < 0 or self._may_be_picture(stream.tell(), size, frames, spare)):
            raise Refusal("corrupt_file", "The pixel data is not of the size that the header gives")
        self._bits = min(header.get("BitsStored") or allocated, allocated)
        self._high_bit = min(max(header.get("HighBit") or 0, self._bits - 1), allocated - 1)
        self._signed = bool(header.get("PixelRepresentation"))

    def rows(self, starts: Sequence[int], count: int) -> np.ndarray:
        """`count` rows from each of `starts`."""
        runs = np.empty((len(starts), count * self.shape[1]), f"<u{self._width}")
        for start, run in zip(starts, runs, strict=True):
            self._stream.seek(self._start + start * self.shape[1] * self._width)
            if self._stream.readinto(run) != run.nbytes:
                raise Refusal("corrupt_file", "The pixels are cut short")
        if self._swapped:
            np.frombuffer(runs, f"u{self._swapped}", runs.nbytes // self._swapped).byteswap(inplace=True)
        return keep_bits(runs.reshape(-1, self.shape[1]), self._bits, self._high_bit, self._signed)

    def _may_be_picture(self, start: int, size: int, frames: int, spare: int) -> bool:
        """Whether the `spare` bytes after the frames may be pixels, so that the header describes another image."""
        rows, columns = self.shape
        picture, trailer = self._words(start, size), self._words(start + size * frames, min(spare, SPARE_SAMPLE_BYTES))
        more_columns, left_over = divmod(spare, rows * frames * self._width)
        if not _roughness(trailer):  # blank rows are no loss, but a wrong width would shear the picture
            if left_over or more_columns > columns:
                return False
            return _roughness(picture, columns + more_columns) < _roughness(picture, columns)
        if _roughness(trailer) > NOISE * _roughness(picture):
            return spare >= size
        return not left_over or spare % (columns * self._width) == 0 or spare > SMALL_TRAILER * size

    def _words(self, start: int, size: int) -> np.ndarray:
        self._stream.seek(start)
        kind = f"{'>' if self._swapped else '<'}i{self._width}"
        return np.frombuffer(self._stream.read(size), kind, size // self._width)


def _roughness(words: np.ndarray, lag: int = 1) -> float:
    """The mean difference between words that are `lag` apart."""
    steps = np.subtract(words[lag:], words[:-lag], dtype=np.float32)
    return float(np.abs(steps, out=steps).mean()) if steps.size else 0


def keep_bits(pixels: np.ndarray, bits: int, high_bit: int, signed: bool) -> np.ndarray:
    """Drop the bits outside the stored ones, and extend the sign."""
    pixels = pixels.view(f"{'i' if signed else 'u'}{pixels.itemsize}")
    width = 8 * pixels.itemsize
    if bits >= width:
        return pixels
    limit = 2 ** (bits - signed)
    if high_bit == bits - 1 and pixels.max() < limit and (not signed or pixels.min() >= -limit):
        return pixels
    return (pixels << (width - 1 - high_bit)) >> (width - bits)
