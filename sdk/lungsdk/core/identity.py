"""The text that case ids, file names and DICOM UIDs hash.

Users have stored these, so the text is a fixed format. If it changed, each result would get a second copy in the PACS.
"""

import hashlib
import os
import re
import uuid
from pathlib import Path

from lungsdk.core.findings import Finding, Reason


def identity_text(value: object) -> str:
    """Python's own notation for plain values, with findings and reasons written as calls."""
    match value:
        case Finding():
            keys = ", ".join(f"{key}={identity_text(getattr(value, key))}" for key in value.identifying)
            return f"{value.kind.capitalize()}({keys})"
        case Reason():
            return f"Reason(code={value.code!r}, message={value.message!r})"
        case list():
            return f"[{', '.join(map(identity_text, value))}]"
        case tuple((only,)):
            return f"({identity_text(only)},)"
        case tuple():
            return f"({', '.join(map(identity_text, value))})"
        case _:
            return repr(value)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def short_hash(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace"))[:32]


def derived_id(*parts: object) -> str:
    return short_hash(identity_text(parts))


def derived_uid(*parts: object) -> str:
    return f"2.25.{int(derived_id(*parts), 16)}"


def output_stem(name: str | None, content: bytes = b"") -> str:
    """The input's name made safe, and a hash of its whole path, so that inputs of one name never share a file."""
    if name is None:
        return f"image-{uuid.uuid4().hex[:12]}"
    path = Path(name).resolve()
    readable = re.sub(r"[^\w.-]+", "_", path.stem).strip(".-")[:48]
    return f"{readable}-{sha256(os.fsencode(path) + content)[:12]}"
