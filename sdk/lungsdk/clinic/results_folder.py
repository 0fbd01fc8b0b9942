"""Assess files into a folder, once each."""

import hashlib
import os
import stat
import time
from dataclasses import replace
from pathlib import Path

from PIL import Image
from pydicom import Dataset

from lungsdk.api.model import Model, save
from lungsdk.clinic.pages import export, write_case_page
from lungsdk.clinic.store import REPLACED, Case, CaseStore
from lungsdk.core.errors import Refusal
from lungsdk.core.files import DICOM_SUFFIX
from lungsdk.core.identity import derived_id, identity_text, short_hash
from lungsdk.core.limits import MAX_FILE_BYTES
from lungsdk.core.result import Result
from lungsdk.readers.dicom.patient import header_text, identify, read_header
from lungsdk.readers.folders import files_in

EXPORT_SHARE = 0.1  # of the time, at most, so that a long list does not slow the work
ABANDONED_SECONDS = 600


class ResultsFolder:
    """The worklist and tables are brought up to date by `export`, and on leaving a `with`."""

    def __init__(self, model: Model, folder: Path, dicom: bool = False) -> None:
        self.model, self.folder, self.dicom = model, folder, dicom
        self.store = CaseStore(folder)
        self._export_due = time.monotonic() + 1
        for partial in [*folder.glob(".*.partial"), *folder.glob("*/.*.partial")]:  # left by a power cut
            if time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
                partial.unlink(missing_ok=True)

    def __enter__(self) -> "ResultsFolder":
        return self

    def __exit__(self, *fault: object) -> None:
        try:
            export(self.store)
        finally:
            self.store.close()

    @property
    def export_is_due(self) -> bool:
        return time.monotonic() >= self._export_due

    def export(self) -> None:
        start = time.monotonic()
        try:
            export(self.store)
        finally:
            self._export_due = start + max(1, (time.monotonic() - start) / EXPORT_SHARE)

    def assess(self, name: str, key: str | None = None) -> Result:
        """The stored result, if the file, the model and the threshold are what they were."""
        key, stamp = key or _key(name), _stamp(name)
        old = self.store.current(key)
        content = old.content if old and old.stamp == stamp else _hash(name, stamp)
        if old and old.content == content and self._still_holds(old):
            result = old.restored(name, self.folder)
            if (old.stamp, old.result["input"], old.result["files"]) != (stamp, name, result.files):
                self.store.put(replace(old, stamp=stamp, result=result.to_dict()))
            return result
        header = read_header(Path(name))
        assessment, files = self.model.render(self.model.task.assess(name), self.dicom)
        result, film = save(assessment.result, files, self.folder), self.model.task.preview(assessment)
        if _stamp(name) != stamp:  # written to meanwhile, so the header and the pixels may be two patients'
            result = self.model.task.refused(
                name, Refusal("unreadable_file", "The file was being written as it was read")
            )
            return result if old else self._keep(result, key, stamp, content, Dataset(), None)
        return self._keep(result, key, stamp, content, header, film)

    def record(self, result: Result, key: str | None = None) -> Result:
        """Keep a result that was made elsewhere, from points, a mask or a table. These are always made afresh."""
        name, series = result.input or "", (result.source or {}).get("series_uid")
        in_series = (
            each for each in map(read_header, files_in(Path(name))) if header_text(each, "SeriesInstanceUID") == series
        )
        header = next(in_series, None) if series else None
        points = identity_text([finding.click for finding in result.findings if finding.click])
        key = key or _key(name) + short_hash(f"{series} {points}")
        return self._keep(
            result, key, "", identity_text((result.score, result.findings)), header or read_header(Path(name)), None
        )

    def forget(self, case: Case, keeping: Case | None = None) -> None:
        for file in {case.page, *case.files} - ({keeping.page, *keeping.files} if keeping else set()):
            (self.folder / file).unlink(missing_ok=True)

    def _still_holds(self, case: Case) -> bool:
        result, uids = case.result, case.result["source"] or {"": None}
        return (
            (result["model"]["digest"], result["threshold"])
            == (self.model.bundle.manifest.digest, self.model.threshold)
            and result["status"] != "error"  # the disk or the permissions may have been mended
            and all((self.folder / file).exists() for file in (case.page, *case.files))
            and (not self.dicom or not all(uids.values()) or any(file.endswith(DICOM_SUFFIX) for file in case.files))
        )

    def _keep(
        self, result: Result, key: str, stamp: str, content: str, header: Dataset, film: Image.Image | None
    ) -> Result:
        patient, files = identify(header), [Path(file).name for file in result.files]
        identity = derived_id(key, content, patient)
        case = Case(
            identity, key, stamp, content, time.time(), result.verdict, result.score, patient, result.to_dict(), files
        )
        write_case_page(case, film, self.folder)
        old = self.store.current(key)
        # A scanner may save every patient under one name. The earlier one's result is then all that is left of them.
        if old and old.id != case.id and old.result["status"] != "error" and _differ(old, case):
            self.store.put(replace(old, section=REPLACED), case)
        else:
            self.store.put(case, without=old)
            if old:
                self.forget(old, keeping=case)
        return result


def _differ(one: Case, other: Case) -> bool:
    uids = [(case.result["source"] or {}).get("instance_uid") for case in (one, other)]
    return None in uids or uids[0] != uids[1] or one.patient != other.patient or one.section != other.section


def _key(name: str) -> str:
    return short_hash(os.path.realpath(name))


def _stamp(name: str) -> str:
    """Empty for all but a file of a size that may be read."""
    try:
        status = Path(name).stat()
    except OSError:
        return ""
    readable = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}" if readable else ""


def _hash(name: str, stamp: str) -> str:
    try:
        with Path(name if stamp else os.devnull).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""  # assessing it will give the reason
