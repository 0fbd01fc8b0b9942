"""An image's answer and a clinical row's, in one result. No paired data exists to fuse them, so they stay two."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lungsdk.errors import LungSDKError, Refusal
from lungsdk.patient import header_text, read_header
from lungsdk.result import Result
from lungsdk.steps.clinical import ClinicalRow
from lungsdk.system import System
from lungsdk.tables import Row


def combine(image: Result, *others: Result) -> Result:
    """One result with each in `parts`. Its own fields are those of a refused part, or else of the most alarming."""
    results = (image, *others)
    parts = {result.model["name"]: result for result in results}
    if len(parts) < len(results):
        raise LungSDKError("The results to combine must come from models of different names.")
    leading = max(results, key=lambda result: (result.status != "ok", bool(result.flagged), result is image))
    return replace(leading, input=image.input, source=image.source, files=image.files, parts=parts)


def with_rows(images: list[Result], model: System, table: Path) -> Iterator[Result]:
    """Each image's result, with that of its row: the one whose `file` names it, or whose `patient_id` is its own."""
    assert isinstance(model.step, ClinicalRow)
    rows = model.step.rows(table)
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
        # One row for one image needs no key, unless it names another file or patient.
        if (
            len(images) == 1
            and len(rows) == 1
            and not rows[0].get("file")
            and not (patient and rows[0].get("patient_id"))
        ):
            matches = rows
        if len(matches) == 1:
            yield combine(image, model.predict(matches[0]))
        else:
            cause = f"{len(matches)} rows of the clinical table are for this image"
            yield combine(image, model.refused(table, Refusal("no_clinical_row", cause)))
