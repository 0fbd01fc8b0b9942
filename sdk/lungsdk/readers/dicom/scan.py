"""Find the CT slices in a folder's files, quickly: hundreds of headers are read to use a few dozen slices."""

from collections import deque
from dataclasses import replace
from pathlib import Path

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.readers.dicom.header_layout import HEAD_BYTES, HeaderLayout
from lungsdk.readers.dicom.instance import Dicom
from lungsdk.readers.dicom.slices import Slice, slices_of
from lungsdk.readers.file_types import file_format
from lungsdk.readers.folders import is_stray

LAYOUTS_KEPT = 16


def scan(files: list[Path]) -> list[Slice]:
    """A file whose header says what an earlier slice's did, but for its position, is not parsed again."""
    slices: list[Slice] = []
    layouts: deque[HeaderLayout] = deque(maxlen=LAYOUTS_KEPT)
    parsed: dict[object, Slice] = {}
    for path in files:
        head = _head(path)
        layout = next((known for known in layouts if known.matches(head)), None)
        if not layout and (layout := HeaderLayout.of(head)):
            layouts.appendleft(layout)
        origin = layout.origin(head) if layout else None
        if layout and origin and layout.shared in parsed:
            slices.append(replace(parsed[layout.shared], origin=origin, file=path))
            continue
        found = _parse(path)
        if layout and len(found) == 1 and found[0].origin == origin:
            parsed[layout.shared] = found[0]
        slices += found
    return slices


def _head(path: Path) -> bytes:
    try:
        if not path.is_file():
            return b""
        with path.open("rb", buffering=0) as file:
            return file.read(HEAD_BYTES)
    except OSError:
        return b""  # the full parse will say why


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
