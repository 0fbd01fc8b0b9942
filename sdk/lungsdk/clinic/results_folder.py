"""Assess inputs into a folder, once each."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from lungsdk.api.worker import Worker
from lungsdk.clinic.case import Case
from lungsdk.clinic.examining import Examined, Recognised, examine_file, examine_source, read_patient
from lungsdk.clinic.pages import export
from lungsdk.clinic.store import CaseStore
from lungsdk.core.errors import Refusal
from lungsdk.core.identity import identity_text, short_hash
from lungsdk.core.result import Result

EXPORT_SHARE = 0.1  # of the time, at most, so that a long list does not slow the work
ABANDONED_SECONDS = 600


class ResultsFolder:
    """The worklist and tables are brought up to date by `export`, and on leaving a `with`."""

    def __init__(self, worker: Worker, path: Path, dicom: bool = False) -> None:
        self.worker, self.path, self.dicom = worker, path, dicom
        self.store = CaseStore(path)
        self._export_due = time.monotonic() + 1
        remove_abandoned_files(path)

    def __enter__(self) -> Self:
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

    def examine_file(self, name: str, key: str) -> Examined | Case:
        """The stored case, if the file, the model and the threshold are what they were. Nothing is written."""
        holding = {case.content: case for case in self.store.of_input(key) if self._still_holds(case)}
        stamps = {content: case.stamp for content, case in holding.items()}
        try:
            answer = self.worker.run(examine_file, name, self.dicom, stamps)
        except Refusal as refusal:
            return self._refused(name, refusal)
        return replace(holding[answer.content], stamp=answer.stamp) if isinstance(answer, Recognised) else answer

    def examine_source(self, source: Any, options: dict[str, Any]) -> Examined:
        """From points, a mask or a table. These are always made afresh."""
        try:
            return self.worker.run(examine_source, source, self.dicom, options)
        except Refusal as refusal:
            return Examined(self.worker.model.task.refused(source, refusal))

    def _refused(self, name: str, refusal: Refusal) -> Examined:
        examined = Examined(self.worker.model.task.refused(name, refusal))
        if refusal.code == "corrupt_file":  # after a crash the header may still be read, but not after a stall
            with suppress(Refusal):
                return replace(examined, patient=self.worker.run(read_patient, name))
        return examined

    def _still_holds(self, case: Case) -> bool:
        model = self.worker.model
        names_a_study = any((case.result["source"] or {}).values())
        return (
            not case.superseded
            and case.settings == (model.bundle.manifest.digest, model.threshold)
            and not case.is_unreadable  # the disk or the permissions may have been mended
            and all((self.path / file).exists() for file in (case.page, *case.files))
            and bool(case.dicom_files or not (self.dicom and names_a_study))
        )


def remove_abandoned_files(folder: Path) -> None:
    """Those that a power cut left half written. Another process may be writing the newer ones."""
    for partial in [*folder.glob(".*.partial*"), *folder.glob("*/.*.partial")]:
        with suppress(FileNotFoundError):
            if time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
                partial.unlink()


def file_key(name: str) -> str:
    return short_hash(os.path.realpath(name))


def source_key(result: Result) -> str:
    series = (result.source or {}).get("series_uid")
    points = identity_text([finding.click for finding in result.findings if finding.click])
    return file_key(result.input or "") + short_hash(f"{series} {points}")
