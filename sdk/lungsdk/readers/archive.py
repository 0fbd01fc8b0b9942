"""A zip's members as paths. They are read where they lie, so no patient's image is ever unpacked to disk."""

import os
import stat
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from lungsdk.core.errors import Refusal
from lungsdk.core.limits import MAX_INFLATED_BYTES, MAX_UNPACKED_BYTES

SIGNATURES = (b"PK\3\4", b"PK\5\6")  # of a member, and of an empty zip
ENCRYPTED = 0x1
METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # Python unpacks the others without a bound


class Member(Path):
    """As much of a path as the readers of a series use."""

    def __init__(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> None:
        super().__init__(entry.filename.replace("\\", "/"))
        self._archive, self._entry = archive, entry

    def open(self, *arguments: Any, **options: Any) -> Any:
        return self._archive.open(self._entry)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read(self._entry.file_size)  # without a size, one that lies about its own is inflated whole

    def stat(self, **options: Any) -> os.stat_result:
        return os.stat_result((stat.S_IFREG, 0, 0, 1, 0, 0, self._entry.file_size, 0, 0, 0))

    def is_file(self, **options: Any) -> bool:
        return True

    def is_dir(self, **options: Any) -> bool:
        return False


def is_zip(path: Path) -> bool:
    """By its first bytes, since a download often loses its suffix."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4) in SIGNATURES
    return False


def members_of(path: Path) -> list[Path]:
    """Every file in the zip, at any depth. The zip stays open for as long as one of them is held."""
    archive = zipfile.ZipFile(path)
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    sizes = [entry.file_size for entry in entries]
    if sum(sizes) > MAX_UNPACKED_BYTES or max(sizes, default=0) > MAX_INFLATED_BYTES:
        limits = f"{MAX_UNPACKED_BYTES:,} bytes, or {MAX_INFLATED_BYTES:,} for one file"
        raise Refusal("too_large", f"The zip unpacks to more than the limit of {limits}")
    if any(entry.flag_bits & ENCRYPTED for entry in entries):
        raise Refusal("unsupported_encoding", "The zip has a password, so it must be unpacked first")
    if any(entry.compress_type not in METHODS for entry in entries):
        raise Refusal("unsupported_encoding", "The zip is not packed with Deflate, so it must be unpacked first")
    return [Member(archive, entry) for entry in entries]
