"""pydicom's parser, kept to the data set: what follows the pixels is not read, and nor is a run of zeros."""

import io
from collections.abc import Callable
from typing import BinaryIO

from pydicom import uid
from pydicom.filereader import data_element_generator, read_preamble

TRANSFER_SYNTAX, PIXEL_DATA = 0x00020010, 0x7FE00010
PIXEL_TAGS = {0x7FE00008, 0x7FE00009, PIXEL_DATA}  # float, double and integer
NULL_ELEMENT = bytes(8)
MAX_NULL_ELEMENTS = 64  # in a row


class HeaderStream(io.BufferedReader):
    """Ends at a run of zeros, which the parser would take for an empty element every 8 bytes, at any depth."""

    _nulls = 0

    @property
    def name(self) -> str | None:
        """pydicom asks, so that it can come back for large values. Bytes in memory have none."""
        return getattr(self.raw, "name", None)

    def read(self, size: int | None = -1, /) -> bytes:
        if self._nulls > MAX_NULL_ELEMENTS:
            return b""
        data = io.BufferedReader.read(self, size)
        self._nulls = self._nulls + 1 if data == NULL_ELEMENT else 0
        return data


def is_deflated(file: BinaryIO) -> bool:
    """From raw elements, since this is asked of every file before it is parsed. Leaves `file` at its start."""
    read_preamble(file, force=True)
    meta = {int(each.tag): each.value for each in data_element_generator(file, False, True, after_meta)}
    file.seek(0)
    return (meta.get(TRANSFER_SYNTAX) or b"").strip(b"\0 ") == uid.DeflatedExplicitVRLittleEndian.encode()


def after_meta(tag: int, vr: str | None, length: int) -> bool:
    return tag >> 16 != 2


def after_pixels() -> Callable[[int, str | None, int], bool]:
    """A `stop_when` for one parse. Past the pixels lie padding, signatures, or what was on the disk before."""
    passed = False

    def stop(tag: int, vr: str | None, length: int) -> bool:
        nonlocal passed
        stops, passed = passed, int(tag) in PIXEL_TAGS
        return stops

    return stop
