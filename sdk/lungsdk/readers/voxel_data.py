"""Checks on the voxels behind a MetaImage or NRRD header, since their libraries read and inflate any amount."""

import zlib
from pathlib import Path

from lungsdk.core.errors import Refusal
from lungsdk.core.limits import MAX_FILE_BYTES
from lungsdk.readers.file_types import check_file_size

CHUNK_BYTES = 2**14  # which inflate to 17 MB at most
ZLIB_OR_GZIP = zlib.MAX_WBITS | 32


def detached_file(header: Path, name: str) -> Path:
    if name.upper().split()[0] == "LIST" or "%" in name:
        raise Refusal("unsupported_encoding", "The volume is stored as a list of files, and only one can be read")
    path = header.parent / name
    if not path.is_file():
        raise Refusal("file_not_found", "The header's data file is not beside it")
    check_file_size(path)
    return path


def check_voxel_bytes(path: Path, start: int, size: int, compressed: bool) -> None:
    """That the file holds `size` bytes of voxels from `start` on, and no more."""
    if size > MAX_FILE_BYTES:
        raise Refusal("too_large", f"The volume claims {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")
    if size != (_inflated_size(path, start, size) if compressed else path.stat().st_size - start):
        raise Refusal("corrupt_file", "The voxel data is not of the size that the header gives")


def _inflated_size(path: Path, start: int, limit: int) -> int:
    """Counting stops once it is past `limit`."""
    inflater, size = zlib.decompressobj(ZLIB_OR_GZIP), 0
    with path.open("rb") as file:
        file.seek(start)
        while size <= limit and not inflater.eof and (chunk := file.read(CHUNK_BYTES)):
            size += len(inflater.decompress(chunk))
    return size
