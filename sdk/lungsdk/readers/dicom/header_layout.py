"""The byte layout of a slice's header. Slices of a series share a few, so most headers need no parsing."""

import io
from dataclasses import dataclass

from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.filereader import data_element_generator
from pydicom.tag import Tag

from lungsdk.readers.dicom.parsing import after_meta

HEAD_BYTES = 2**15
POSITION, SYNTAX, LAST = (int(Tag(name)) for name in ("ImagePositionPatient", "TransferSyntaxUID", "PixelSpacing"))
ACQUISITION = int(Tag("AcquisitionNumber"))
# Every other element that `slices_of` reads from a single slice.
SHARED = {SYNTAX, LAST, *(int(Tag(name)) for name in ("ImageType", "Modality", "SliceThickness", "SeriesInstanceUID"))}
SHARED |= {int(Tag(name)) for name in ("ImageOrientationPatient", "NumberOfFrames", "Rows", "Columns")}


@dataclass(frozen=True)
class HeaderLayout:
    """A header matches if every tag, length and shared value lies where this one has it, and so parses alike."""

    size: int
    mask: int  # the bytes that must match, as one long integer
    pattern: int
    position: slice
    acquisition_number: slice
    shared: tuple[tuple[int, bytes | None], ...]

    @classmethod
    def of(cls, head: bytes) -> "HeaderLayout | None":
        """None for all but a plain little-endian slice whose geometry lies in `head`, the start of its file."""
        try:
            return cls._parse(head) if head[128:132] == b"DICM" else None
        except Exception:  # the full parse will say what is wrong
            return None

    def matches(self, head: bytes) -> bool:
        return len(head) >= self.size and int.from_bytes(head[: self.size], "little") & self.mask == self.pattern

    def origin(self, head: bytes) -> tuple[float, ...] | None:
        try:
            x, y, z = map(float, head[self.position].split(b"\\"))
        except ValueError:
            return None
        return x, y, z

    def acquisition(self, head: bytes) -> str:
        return head[self.acquisition_number].decode("latin-1").strip("\0 ")

    @classmethod
    def _parse(cls, head: bytes) -> "HeaderLayout | None":
        stream = io.BytesIO(head)
        stream.seek(132)
        meta = list(data_element_generator(stream, False, True, after_meta))
        syntax = next(each.value or b"" for each in meta if each.tag == SYNTAX).rstrip(b"\0 ").decode()
        if syntax in (uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian):
            return None
        implicit = syntax == uid.ImplicitVRLittleEndian
        body = list(data_element_generator(stream, implicit, True, lambda tag, vr, length: int(tag) > LAST))
        # A sequence of undefined length is not raw, and so must match whole.
        raw = {int(each.tag): each for each in meta + body if isinstance(each, RawDataElement)}
        size = raw[LAST].value_tell + raw[LAST].length
        mask = bytearray(bytes(128) + b"\xff" * (min(size, len(head)) - 128))
        for element in (each for tag, each in raw.items() if tag not in SHARED and each.length < size):
            mask[_span(element)] = bytes(element.length)
        bits = int.from_bytes(mask, "little")
        return cls(
            size=size,
            mask=bits,
            pattern=int.from_bytes(head[:size], "little") & bits,
            position=_span(raw[POSITION]),
            acquisition_number=_span(raw[ACQUISITION]) if ACQUISITION in raw else slice(0),
            shared=tuple((tag, each.value) for tag, each in raw.items() if tag in SHARED),
        )


def _span(element: RawDataElement) -> slice:
    return slice(element.value_tell, element.value_tell + element.length)
