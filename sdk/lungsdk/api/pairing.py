"""An image's answer and a clinical row's, in one result. No paired data exists to fuse them, so they stay two."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lungsdk.api.model import Model
from lungsdk.api.worker import Worker
from lungsdk.core.errors import LungSDKError, Refusal
from lungsdk.core.result import Result
from lungsdk.readers.dicom.patient import header_text, read_header
from lungsdk.tables import Row


def combine(image: Result, *others: Result) -> Result:
    """One result with each in `parts`. Its own fields are those of a refused part, or else of the most alarming."""
    results = (image, *others)
    parts = {result.model["name"]: result for result in results}
    if len(parts) < len(results):
        raise LungSDKError("The results to combine must come from models of different names.")
    leading = max(results, key=lambda result: (result.status != "ok", bool(result.flagged), result is image))
    return replace(leading, input=image.input, source=image.source, files=image.files, parts=parts)


class ClinicalRows:
    """A table's rows, for the images of these `names`. A row's `file` or `patient_id` says whose it is."""

    def __init__(self, worker: Worker, table: Path, names: Sequence[str]) -> None:
        self._worker, self._table = worker, table
        self._rows = worker.model.task.cases_in(table)
        self._stems = Counter(Path(name).stem.casefold() for name in names)
        self._is_one_pair = len(names) == len(self._rows) == 1
        self._index: dict[object, list[Row]] = defaultdict(list)
        for row in self._rows:
            if row.get("file"):
                self._index[row.file("file").resolve()].append(row)
                self._index["name", row.get("file")].append(row)
            elif row.get("patient_id"):
                self._index["patient", row.get("patient_id").casefold()].append(row)

    def add_to(self, image: Result) -> Result:
        matches = self._matches(Path(image.input or ""))
        if len(matches) == 1:
            return combine(image, self._worker.predict(matches[0]))
        refusal = Refusal("no_clinical_row", f"{len(matches)} rows of the clinical table are for this image")
        return combine(image, self._worker.model.task.refused(self._table, refusal))

    def _matches(self, path: Path) -> list[Row]:
        patient, stem = self._patient_id(path), path.stem.casefold()
        if self._is_one_pair:  # they need no key, unless the row names another file or patient
            row = self._rows[0]
            if not (row.get("file") or (patient and row.get("patient_id"))):
                return [row]
        keys: list[object] = [path.resolve(), ("patient", patient)]
        if self._stems[stem] == 1:  # a name that two images share tells neither
            keys += [("name", path.name), ("patient", patient or stem)]
        return next((self._index[key] for key in keys if key in self._index), [])

    def _patient_id(self, path: Path) -> str:
        try:
            return self._worker.run(_read_patient_id, path).casefold()
        except Refusal:
            return ""


def _read_patient_id(model: Model, path: Path) -> str:
    return header_text(read_header(path), "PatientID")
