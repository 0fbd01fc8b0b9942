"""Find the CT slices in a folder's files, quickly: hundreds of headers are read to use a few dozen slices."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pydicom import uid
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.filereader import data_element_generator
from pydicom.tag import Tag

from lungsdk.errors import Refusal, refusing_damage
from lungsdk.inputs import is_stray
from lungsdk.readers.dicom import LEFT_ON_DISK_BYTES, Dicom
from lungsdk.readers.formats import file_format
from lungsdk.readers.slices import Slice, slices_of

POSITION, SYNTAX, LAST = (int(Tag(name)) for name in ("ImagePositionPatient", "TransferSyntaxUID", "PixelSpacing"))
# Every other element that `slices_of` reads from a single slice.
SHARED = ["ImageType", "Modality", "SliceThickness", "SeriesInstanceUID", "ImageOrientationPatient", "NumberOfFrames"]
WANTED: list[int] = [Tag(name) for name in (*SHARED, "Rows", "Columns", "PixelSpacing", "ImagePositionPatient")]


def scan(files: list[Path]) -> list[Slice]:
    """A file whose raw elements equal an earlier slice's, but for its position, is not parsed again."""
    slices: list[Slice] = []
    parsed: dict[tuple[object, ...], Slice] = {}
    for path in files:
        shared, origin = _glance(path)
        if shared in parsed:
            slices.append(replace(parsed[shared], origin=origin, file=path))
            continue
        found = _parse(path)
        if len(found) == 1 and found[0].origin == origin:
            parsed[shared] = found[0]
        slices += found
    return slices


def _glance(path: Path) -> tuple[tuple[object, ...], tuple[float, ...]]:
    """The raw shared elements and the position of a plain little-endian file. Empty for all that needs a full parse."""
    try:
        with refusing_damage():
            if not path.is_file():
                return (), ()
            with path.open("rb") as file:
                if file.read(132)[128:] != b"DICM":
                    return (), ()
                meta = data_element_generator(file, False, True, lambda tag, vr, length: tag >> 16 != 2)
                syntax = _values(meta)[SYNTAX].rstrip(b"\0 ").decode()
                if syntax in (uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian):
                    return (), ()
                elements = data_element_generator(
                    file,
                    syntax == uid.ImplicitVRLittleEndian,
                    True,
                    stop_when=lambda tag, vr, length: int(tag) > LAST,
                    defer_size=LEFT_ON_DISK_BYTES,
                    specific_tags=WANTED,
                )
                raw = _values(elements)
            x, y, z = map(float, raw.pop(POSITION).split(b"\\"))
            return tuple(raw.items()), (x, y, z)
    except Refusal:
        return (), ()


def _values(elements: Iterable[RawDataElement | DataElement]) -> dict[int, bytes]:
    return {int(element.tag): bytes(element.value or b"") for element in elements}


def _parse(path: Path) -> list[Slice]:
    """A damaged file refuses the whole folder, since it may be one of the series' slices."""
    if is_stray(path):
        return []
    try:
        with refusing_damage():
            kind = file_format(path)
            if kind is None:
                raise Refusal("corrupt_file", "The file is empty or damaged")
            if kind != "dicom":
                return []
            dicom = Dicom.open(path)
            dicom.check_is_image()
            return slices_of(dicom, path)
    except Refusal as refusal:
        if refusal.status != "error":
            return []
        raise Refusal(refusal.code, f"{path.name!a}: {refusal.cause}") from refusal
