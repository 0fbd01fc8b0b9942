"""An image's answer and a clinical row's, in one result. No paired data exists to fuse them, so they stay two."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lungsdk.api.model import Model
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


def with_rows(images: list[Result], model: Model, table: Path) -> Iterator[Result]:
    """Each image's result, with that of its row: the one whose `file` names it, or whose `patient_id` is its own."""
    rows = model.task.cases_in(table)
    index: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        if row.get("file"):
            index[row.file("file").resolve()].append(row)
            index["name", row.get("file")].append(row)
        elif row.get("patient_id"):
            index["patient", row.get("patient_id").casefold()].append(row)
    stems = Counter(Path(image.input or "").stem.casefold() for image in images)
    for image in images:
        path = Path(image.input or "")
        patient = header_text(read_header(path), "PatientID").casefold()
        keys: list[object] = [path.resolve(), ("patient", patient)]
        if stems[path.stem.casefold()] == 1:  # a name that two images share tells neither
            keys += [("name", path.name), ("patient", patient or path.stem.casefold())]
        matches = next((index[key] for key in keys if key in index), [])
        if len(images) == len(rows) == 1:  # they need no key, unless the row names another file or patient
            names_another = rows[0].get("file") or (patient and rows[0].get("patient_id"))
            matches = matches if names_another else rows
        if len(matches) == 1:
            yield combine(image, model.predict(matches[0]))
        else:
            cause = f"{len(matches)} rows of the clinical table are for this image"
            yield combine(image, model.task.refused(table, Refusal("no_clinical_row", cause)))
