"""Assess files into a folder, once each."""

import hashlib
import os
import stat
import time
from dataclasses import replace
from pathlib import Path

from PIL import Image
from pydicom import Dataset

from lungsdk.clinic.casebook import REPLACED, Case, Casebook
from lungsdk.clinic.pages import export, write_case_page
from lungsdk.cxr import CxrModel
from lungsdk.errors import Refusal
from lungsdk.inputs import DICOM_SUFFIX, files_in
from lungsdk.limits import MAX_FILE_BYTES
from lungsdk.model import Model
from lungsdk.patient import header_text, identify, read_header
from lungsdk.result import Result

EXPORT_SHARE = 0.1  # of the time, at most, so that a long list does not slow the work
ABANDONED_SECONDS = 600


class Desk:
    """The worklist and tables are brought up to date by `export`, and on leaving a `with`."""

    def __init__(self, model: Model, folder: Path, dicom: bool = False) -> None:
        self.model, self.folder, self.dicom = model, folder, dicom
        self.book = Casebook(folder)
        self._export_due = time.monotonic() + 1
        for partial in [*folder.glob(".*.partial"), *folder.glob("*/.*.partial")]:  # left by a power cut
            if time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
                partial.unlink(missing_ok=True)

    def __enter__(self) -> "Desk":
        return self

    def __exit__(self, *fault: object) -> None:
        try:
            export(self.book)
        finally:
            self.book.close()

    @property
    def export_is_due(self) -> bool:
        return time.monotonic() >= self._export_due

    def export(self) -> None:
        start = time.monotonic()
        try:
            export(self.book)
        finally:
            self._export_due = start + max(1, (time.monotonic() - start) / EXPORT_SHARE)

    def assess(self, name: str, key: str | None = None) -> Result:
        """The stored result, if the file, the model and the threshold are what they were."""
        key, stamp = key or _key(name), _stamp(name)
        old = self.book.current(key)
        content = old.content if old and old.stamp == stamp else _hash(name, stamp)
        if old and old.content == content and self._still_holds(old):
            result = old.restored(name, self.folder)
            if (old.stamp, old.result["input"], old.result["files"]) != (stamp, name, result.files):
                self.book.put(replace(old, stamp=stamp, result=result.to_dict()))
            return result
        header = read_header(Path(name))
        if isinstance(self.model, CxrModel):
            result, film = self.model.assess(name, self.folder, self.dicom)
        else:
            result, film = self.model.predict(name, out=self.folder), None
        if _stamp(name) != stamp:  # written to meanwhile, so the header and the pixels may be two patients'
            result = self.model.refused(name, Refusal("unreadable_file", "The file was being written as it was read"))
            return result if old else self._keep(result, key, stamp, content, Dataset(), None)
        return self._keep(result, key, stamp, content, header, film)

    def record(self, result: Result, key: str | None = None) -> Result:
        """Keep a result that was made elsewhere, from points, a mask or a table. These are always made afresh."""
        name, series = result.input or "", (result.source or {}).get("series_uid")
        in_series = (
            each for each in map(read_header, files_in(Path(name))) if header_text(each, "SeriesInstanceUID") == series
        )
        header = next(in_series, None) if series else None
        points = repr([finding.at for finding in result.findings if hasattr(finding, "at")])
        key = key or _key(name) + _digest(f"{series} {points}")
        return self._keep(
            result, key, "", repr((result.score, result.findings)), header or read_header(Path(name)), None
        )

    def forget(self, case: Case, keeping: Case | None = None) -> None:
        for file in {case.page, *case.files} - ({keeping.page, *keeping.files} if keeping else set()):
            (self.folder / file).unlink(missing_ok=True)

    def _still_holds(self, case: Case) -> bool:
        result, uids = case.result, case.result["source"] or {"": None}
        return (
            (result["model"]["digest"], result["threshold"])
            == (self.model.bundle.manifest["digest"], self.model.threshold)
            and result["status"] != "error"  # the disk or the permissions may have been mended
            and all((self.folder / file).exists() for file in (case.page, *case.files))
            and (not self.dicom or not all(uids.values()) or any(file.endswith(DICOM_SUFFIX) for file in case.files))
        )

    def _keep(
        self, result: Result, key: str, stamp: str, content: str, header: Dataset, film: Image.Image | None
    ) -> Result:
        patient, files = identify(header), [Path(file).name for file in result.files]
        identity = _digest(repr((key, content, patient)))
        case = Case(
            identity, key, stamp, content, time.time(), result.verdict, result.score, patient, result.to_dict(), files
        )
        write_case_page(case, film, self.folder)
        old = self.book.current(key)
        # A scanner may save every patient under one name. The earlier one's result is then all that is left of them.
        if old and old.id != case.id and old.result["status"] != "error" and _differ(old, case):
            self.book.put(replace(old, section=REPLACED), case)
        else:
            self.book.put(case, without=old)
            if old:
                self.forget(old, keeping=case)
        return result


def _differ(one: Case, other: Case) -> bool:
    uids = [(case.result["source"] or {}).get("instance_uid") for case in (one, other)]
    return None in uids or uids[0] != uids[1] or one.patient != other.patient or one.section != other.section


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def _key(name: str) -> str:
    return _digest(os.path.realpath(name))


def _stamp(name: str) -> str:
    """Empty for all but a file of a size that may be read."""
    try:
        status = Path(name).stat()
    except OSError:
        return ""
    readable = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}" if readable else ""


def _hash(name: str, stamp: str) -> str:
    digest = hashlib.sha256()
    try:
        with Path(name if stamp else os.devnull).open("rb") as file:
            while chunk := file.read(2**20):
                digest.update(chunk)
    except OSError:
        return ""  # assessing it will give the reason
    return digest.hexdigest()
