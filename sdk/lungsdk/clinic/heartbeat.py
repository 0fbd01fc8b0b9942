"""How pages know that the node runs. It is a script, since that is all that a page opened from disk can load."""

import time
from contextlib import suppress
from pathlib import Path

from lungsdk.core.files import write_whole

HEARTBEAT = "heartbeat.js"
BEAT_SECONDS, SILENT_SECONDS = 2, 15


class Heartbeat:
    def __init__(self, folder: Path) -> None:
        self._path, self._due = folder / HEARTBEAT, 0.0

    def beat(self) -> bool:
        if time.monotonic() >= self._due:
            write_whole(self._path, f"window.heartbeat = {time.time()}".encode())
            self._due = time.monotonic() + BEAT_SECONDS
        return False

    def stop(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    @property
    def is_heard(self) -> bool:
        try:
            return abs(time.time() - float(self._path.read_text().split()[-1])) < SILENT_SECONDS
        except OSError:
            return False
