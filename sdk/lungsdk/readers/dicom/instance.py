"""A DICOM instance: its header at once, and one frame's stored pixels when they are asked for."""

import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import get_frame
from pydicom.filereader import read_dataset, read_partial, read_preamble
from pydicom.pixels import pixel_array

from lungsdk.core.errors import Refusal
from lungsdk.core.limits import MAX_INFLATED_BYTES, check_volume
from lungsdk.readers.archive import Member
from lungsdk.readers.dicom.codecs import decode_frame, decode_reduced
from lungsdk.readers.dicom.native import NativeFrame, keep_bits
from lungsdk.readers.dicom.parsing import PIXEL_DATA, HeaderStream, after_meta, after_pixels, is_deflated
from lungsdk.readers.file_types import check_file_size

LEFT_ON_DISK_BYTES = 2**16
SOURCE_UIDS = {"study_uid": "StudyInstanceUID", "series_uid": "SeriesInstanceUID", "instance_uid": "SOPInstanceUID"}


@dataclass(frozen=True)
class Dicom:
    """`path` is set while large values, the pixels among them, still lie in that file."""

    header: pydicom.Dataset
    path: Path | None = None

    @classmethod
    def open(cls, path: Path) -> "Dicom":
        check_file_size(path)
        if isinstance(path, Member):
            return cls.read(io.BytesIO(path.read_bytes()))
        return cls.read(path.open("rb", buffering=0), path)

    @classmethod
    def read(cls, stream: io.FileIO | io.BytesIO, path: Path | None = None) -> "Dicom":
        with HeaderStream(stream) as file:
            if not is_deflated(file):
                return cls(read_partial(file, after_pixels(), LEFT_ON_DISK_BYTES if path else None, force=True), path)
            meta = read_meta(file)
            inflated = HeaderStream(io.BytesIO(_inflated(file.read())))  # pydicom would inflate any size
        header = read_dataset(inflated, False, True, stop_when=after_pixels())
        header.file_meta = pydicom.FileMetaDataset(meta)
        return cls(header)

    def text(self, keyword: str) -> str:
        """A code, date or UID. It is taken raw, because pydicom would log a damaged one with all that it ran into."""
        element = self.header.get_item(keyword, keep_deferred=True)
        value = "" if element is None else element.value or ""
        return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip("\0 ")

    def source(self) -> dict[str, str | None]:
        return {key: valid_uid(self.text(keyword)) for key, keyword in SOURCE_UIDS.items()}

    @property
    def frames(self) -> int:
        return int(self.header.get("NumberOfFrames") or 1)

    @property
    def syntax(self) -> uid.UID:
        little_endian = self.header.original_encoding[1] is not False
        default = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        return getattr(self.header, "file_meta", {}).get("TransferSyntaxUID") or default

    def check_is_image(self) -> None:
        if any(keyword in self.header for keyword in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
            check_volume(self.frames, self.header.Rows, self.header.Columns)
        elif holds_no_image(self.text("SOPClassUID")) or "DirectoryRecordSequence" in self.header:
            raise Refusal("no_image", "This DICOM file is a report or an index, not an image")
        else:
            raise Refusal("corrupt_file", "The pixels are missing or cut short")

    def pixels(self, frame: int = 0) -> np.ndarray:
        """Stored values, (rows, columns) or (rows, columns, 3), cleared of overlay bits."""
        self.check_is_image()
        header, syntax = self.header, self.syntax
        if syntax.is_private or not syntax.is_transfer_syntax:
            raise Refusal("unsupported_encoding", "The file has a private or unknown transfer syntax")
        samples = header.get("SamplesPerPixel") or 1
        if samples not in (1, 3):
            raise Refusal("unsupported_encoding", f"The image has {samples} samples in a pixel")
        if self.is_plain_grey:
            with self.native(frame) as stored:
                return stored.rows([0], header.Rows)
        if not syntax.is_compressed:
            return pixel_array(header, index=frame)
        pixels, bits = decode_frame(self._compressed_frame(frame), syntax, header)
        return keep_bits(pixels, bits, bits - 1, bool(header.get("PixelRepresentation")))

    @property
    def is_plain_grey(self) -> bool:
        """Whether `native` can read it."""
        header = self.header
        is_grey = (header.get("SamplesPerPixel") or 1) == 1 and "PixelData" in header
        return self.syntax in uid.UncompressedTransferSyntaxes and is_grey and header.BitsAllocated in (8, 16, 32)

    @contextmanager
    def native(self, frame: int = 0) -> Iterator[NativeFrame]:
        swapped = 0
        if self.syntax == uid.ExplicitVRBigEndian:
            in_words = self.header.get_item(PIXEL_DATA, keep_deferred=True).VR == "OW"
            swapped = max(self.header.BitsAllocated // 8, 1 + in_words)
        stream, length = self._pixel_stream()
        with stream:
            yield NativeFrame(stream, length, self.header, frame, self.frames, swapped)

    def reduced(self, levels: int) -> np.ndarray | None:
        """A grey JPEG 2000 image at 1 / 2**levels of its size. None for any other."""
        if not levels or self.syntax not in uid.JPEG2000TransferSyntaxes:
            return None
        return decode_reduced(self._compressed_frame(0), self.header, levels)

    def _compressed_frame(self, frame: int) -> bytes:
        with self._pixel_stream()[0] as stream:
            return get_frame(stream, frame, number_of_frames=self.frames)

    def _pixel_stream(self) -> tuple[BinaryIO, int]:
        element = self.header.get_item(PIXEL_DATA, keep_deferred=True)
        if self.path and isinstance(element, RawDataElement) and element.value is None:
            file = self.path.open("rb")
            file.seek(element.value_tell)
            return file, element.length
        return io.BytesIO(self.header.PixelData), len(self.header.PixelData)


def read_meta(file: BinaryIO) -> pydicom.Dataset:
    """The file meta group, which is empty in a bare data set. Leaves `file` just after it."""
    read_preamble(file, force=True)
    return read_dataset(file, False, True, stop_when=after_meta)


def valid_uid(text: str) -> str | None:
    """A UID whose length is damaged runs on into the patient's name, so nothing else is ever passed on as one."""
    return text if re.fullmatch(r"[0-9.]{1,64}", text) else None


def holds_no_image(sop_class: str) -> bool:
    """Whether the standard defines this class as something other than an image, such as a report."""
    known = uid.UID(sop_class, pydicom.config.IGNORE)
    return known.type == "SOP Class" and "Storage" in known.name and "Image" not in known.name


def numbers(value: Any) -> list[float]:
    """A numeric element's values: none, one or several. Some consoles write decimal commas."""
    values = value if isinstance(value, pydicom.multival.MultiValue | list) else [value]
    return [float(str(one).replace(",", ".")) for one in values if one is not None and one != ""]


def _inflated(data: bytes) -> bytes:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    inflated = inflater.decompress(data, MAX_INFLATED_BYTES + 1)
    if len(inflated) > MAX_INFLATED_BYTES:
        raise Refusal("too_large", f"The file inflates to more than the limit of {MAX_INFLATED_BYTES:,} bytes")
    if not inflater.eof:
        raise Refusal("corrupt_file", "The file is cut short")
    return inflated
