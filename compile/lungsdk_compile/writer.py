"""Write a bundle's folder whole or not at all."""

import shutil
import uuid
from pathlib import Path

from lungsdk.bundle import FIRST, LOCATOR, MANIFEST, Bundle
from lungsdk.core.errors import BundleError, CompileError
from lungsdk.core.files import write_whole


def check_replaceable(out: Path) -> None:
    """Only a bundle is ever replaced, and only if nothing else has been put in its folder."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    try:
        manifest = Bundle.open(out).manifest
        own = {MANIFEST, *manifest.files}
        for folder, is_named in ((FIRST, manifest.cascade), (LOCATOR, manifest.locator)):
            if is_named:
                check_replaceable(out / folder)
                own.add(folder)
    except BundleError:
        own = set()
    if not own or not own.issuperset(path.name for path in out.iterdir()):
        raise CompileError(f"{out} exists and holds more than an intact bundle. Choose another --out.")


def write_folder(out: Path, files: dict[str, bytes]) -> None:
    check_replaceable(out)
    out = out.resolve()
    new, old = (out.with_name(f".{out.name}.{uuid.uuid4().hex[:8]}.{stage}") for stage in ("new", "old"))
    try:
        for name, data in files.items():
            write_whole(new / name, data, private=False)
        if out.exists():
            out.rename(old)
        new.rename(out)
    finally:
        if old.exists() and not out.exists():
            old.rename(out)
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
