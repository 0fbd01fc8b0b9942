"""A request's body as a file, of which the worker process reads only the parts that it needs."""

import asyncio
import shutil
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request

from lungsdk.clinic.inbox import RESERVE_BYTES
from lungsdk.core.limits import MAX_UPLOAD_BYTES

SILENT_SECONDS, SPARE_SECONDS = 30, 1
# The formats that readers know by their names, with where a signature lies. MetaImage and NRRD are left out, because
# their headers can name any file on this machine.
SUFFIXES = {".nii.gz": (0, b"\x1f\x8b"), ".nii": (344, b"n+1\0"), ".npy": (0, b"\x93NUMPY")}


class Uploads:
    """A file is spared for a moment, because the next request writes over it far faster than it makes a new one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._spare: dict[Path, asyncio.TimerHandle] = {}

    def check_size(self, size: int) -> None:
        if size > MAX_UPLOAD_BYTES:
            raise HTTPException(413, f"The file is larger than the limit of {MAX_UPLOAD_BYTES:,} bytes.")
        if shutil.disk_usage(self._folder).free < RESERVE_BYTES + size:
            raise HTTPException(507, "The server's disk is full.")

    @asynccontextmanager
    async def saved(self, request: Request) -> AsyncIterator[Path]:
        path = self._take()
        try:
            await self._write(request, path)
            path = _with_suffix(path)
            yield path
        finally:
            if path.suffix == ".partial":
                self._spare[path] = asyncio.get_running_loop().call_later(SPARE_SECONDS, self._delete, path)
            else:
                self._delete(path)

    def close(self) -> None:
        for path in list(self._spare):
            self._delete(path)

    def _take(self) -> Path:
        if self._spare:
            path, deletion = self._spare.popitem()
            deletion.cancel()
        else:
            path = self._folder / f".{uuid.uuid4().hex}.partial"
        path.touch(0o600)
        return path

    def _delete(self, path: Path) -> None:
        self._spare.pop(path, None)
        with suppress(OSError):  # it then goes when the server next starts
            path.unlink()

    async def _write(self, request: Request, path: Path) -> None:
        size, loop = 0, asyncio.get_running_loop()
        try:
            with path.open("r+b") as file:
                async with asyncio.timeout(SILENT_SECONDS) as limit:
                    async for chunk in request.stream():
                        size += file.write(chunk)
                        limit.reschedule(loop.time() + SILENT_SECONDS)
                        if size > MAX_UPLOAD_BYTES:
                            self.check_size(size)
                file.truncate()
        except TimeoutError as error:
            raise HTTPException(408, f"No more of the file came for {SILENT_SECONDS} seconds.") from error
        if not size:
            raise HTTPException(400, "The body is empty. Send the file as the body.")


def _with_suffix(path: Path) -> Path:
    with path.open("rb") as file:
        start = file.read(348)
    suffixes = (suffix for suffix, (at, signature) in SUFFIXES.items() if start.startswith(signature, at))
    return path.rename(f"{path}{suffix}") if (suffix := next(suffixes, None)) else path
