"""Expand what a user names (files, folders, a DICOMDIR) into image files, and count the strays."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.core.files import OUTPUT_SUFFIXES
from lungsdk.readers.archive import is_zip, members_of
from lungsdk.readers.dicom.instance import Dicom, holds_no_image, read_meta
from lungsdk.readers.file_types import IMAGE_SUFFIXES, file_format


class ImageFiles:
    """Iterates over paths. A file that is named is always among them; `skipped` counts strays in folders."""

    def __init__(self, inputs: Sequence[str], is_stray: Callable[[Path], bool]) -> None:
        self.inputs, self._is_stray = inputs, is_stray
        self.skipped = 0

    def __iter__(self) -> Iterator[str]:
        for name in self.inputs:
            found = False
            for path in _files_on_disk(Path(name)) if name else ():
                if self._is_stray(path):
                    self.skipped += 1
                else:
                    found = True
                    yield str(path)
            if not found:
                yield name


def files_in(path: Path) -> Iterator[Path]:
    """Every file below a folder, in a zip, or that a DICOMDIR lists. Nothing for any other path."""
    return iter(members_of(path)) if is_zip(path) else _files_on_disk(path)


def _files_on_disk(path: Path) -> Iterator[Path]:
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long or forbidden)
        yield from _walk(path)
    elif path.name.upper() == "DICOMDIR":
        yield from _listed(path)


def is_stray(path: Path, arrays: bool = False) -> bool:
    """With `arrays`, a `.npy` file counts as an image."""
    if path.name.startswith("._") or path.name.endswith(OUTPUT_SUFFIXES):
        return True
    if arrays and path.suffix.lower() == ".npy":
        return False
    try:
        with refusing_damage():
            kind = file_format(path)
            if kind == "dicom":
                with path.open("rb") as file:
                    return holds_no_image(read_meta(file).get("MediaStorageSOPClassUID") or "")
            return kind is None and not _was_meant_as_image(path)
    except Refusal:
        return False  # reading it will give the reason


def _was_meant_as_image(path: Path) -> bool:
    if path.suffix.lower() in IMAGE_SUFFIXES or path.is_dir():
        return True
    if path.name.startswith(".") or path.suffix[1:].isalpha() or not path.is_file():
        return False
    with path.open("rb") as file:
        return not any(file.read(128))  # an IM0001 that is empty, or damaged just after its preamble


def _walk(folder: Path) -> Iterator[Path]:
    """In name order. A folder that cannot be listed is yielded itself, so that it is reported."""
    pending, seen = [folder], set()
    while pending:
        folder = pending.pop()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = sorted((entry.name, _is_folder(entry)) for entry in listing)
        except OSError:
            yield folder
            continue
        yield from (folder / name for name, is_folder in entries if not is_folder)
        pending += [folder / name for name, is_folder in reversed(entries) if is_folder]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """A looping or forbidden link counts as a file, and so gets a reason of its own."""
    try:
        return entry.is_dir()
    except OSError:
        return False


def _listed(index: Path) -> Iterator[Path]:
    try:
        with refusing_damage():
            records = Dicom.open(index).header.DirectoryRecordSequence
            ids = [record.ReferencedFileID for record in records if record.get("ReferencedFileID")]
            names = [Path(parts) if isinstance(parts, str) else Path(*parts) for parts in ids]
    except Refusal:
        return
    if any(name.anchor or ".." in name.parts for name in names):
        return
    for name in names:
        # Linux shows a disc's upper-case names in lower case.
        lower = index.parent / str(name).lower()
        yield lower if os.path.exists(lower) else index.parent / name  # noqa: PTH110
