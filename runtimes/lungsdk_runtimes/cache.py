"""Engines that were built on this machine. The cache only saves time: nothing fails for want of it."""

import contextlib
import hashlib
import os
import uuid
from pathlib import Path

DIGEST_BYTES = 32


def cache_folder() -> Path:
    return Path(os.environ.get("LUNGSDK_CACHE") or os.path.expanduser("~/.cache/lungsdk"))  # noqa: PTH111 (never raises)


def recall(key: bytes, suffix: str) -> bytes | None:
    try:
        stored = _path(key, suffix).read_bytes()
    except OSError:
        return None
    data = stored[DIGEST_BYTES:]
    return data if hashlib.sha256(data).digest() == stored[:DIGEST_BYTES] else None


def remember(key: bytes, suffix: str, data: bytes) -> None:
    partial = cache_folder() / f"{uuid.uuid4().hex}.partial"
    with contextlib.suppress(OSError):
        partial.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(hashlib.sha256(data).digest() + data)
            partial.replace(_path(key, suffix))
        finally:
            partial.unlink(missing_ok=True)


def _path(key: bytes, suffix: str) -> Path:
    return cache_folder() / f"{hashlib.sha256(key).hexdigest()}{suffix}"
