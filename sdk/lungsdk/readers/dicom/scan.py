"""Find the CT slices in a folder's files, quickly: hundreds of headers are read to use a few dozen slices."""

from collections import deque
from dataclasses import replace
from pathlib import Path

from pydicom import uid

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.readers.dicom.header_layout import HEAD_BYTES, HeaderLayout
from lungsdk.readers.dicom.instance import Dicom
from lungsdk.readers.dicom.slices import Slice, is_ct_slice, slices_of
from lungsdk.readers.file_types import IMAGE_SUFFIXES, file_format
from lungsdk.readers.folders import is_stray

LAYOUTS_KEPT = 16
DICOM_SUFFIXES = {".dcm", ".dicom", ".ima"}


def scan(files: list[Path]) -> list[Slice]:
    """A header that says what an earlier slice's did, but for its position and acquisition, is not parsed again."""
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
            slices.append(
                replace(parsed[layout.shared], origin=origin, file=path, acquisition=layout.acquisition(head))
            )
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
    except Exception:  # the full parse will say why
        return b""


def _parse(path: Path) -> list[Slice]:
    """A damaged file refuses the whole folder if it may be one of the series' slices."""
    if _leads_to_no_file(path) or is_stray(path):
        return []
    try:
        with refusing_damage():
            kind = file_format(path)
            if kind is None and _is_named_like_a_slice(path):
                raise Refusal("corrupt_file", "The file is empty or damaged")
            if kind != "dicom":
                return []
            dicom = Dicom.open(path)
            if not is_ct_slice(dicom) or ("PixelData" not in dicom.header and _is_of_another_class(dicom)):
                return []
            dicom.check_is_image()
            return slices_of(dicom, path)
    except Refusal as refusal:
        if refusal.status != "error":
            return []
        raise Refusal(refusal.code, f"{path.name!a}: {refusal.cause}") from refusal


def _leads_to_no_file(path: Path) -> bool:
    """A dead, looping or forbidden link, or a closed folder. A slice that it hides will show as a gap."""
    try:
        return not path.is_file()
    except OSError:
        return True


def _is_named_like_a_slice(path: Path) -> bool:
    """IM0001 is, but a disc's LOCKFILE and a preview.bmp are not."""
    suffix = path.suffix.lower()
    return suffix in DICOM_SUFFIXES or (suffix not in IMAGE_SUFFIXES and any(map(str.isdigit, path.name)))


def _is_of_another_class(dicom: Dicom) -> bool:
    """Such as a vendor's raw data. The UID of a slice may itself be cut short."""
    sop_class = dicom.text("SOPClassUID")
    return not (sop_class.startswith(uid.CTImageStorage) or uid.CTImageStorage.startswith(sop_class))
