"""Whose image a file is. This goes into the clinic's own pages and DICOM objects, and never into a log."""

import re
from pathlib import Path

from pydicom import Dataset
from pydicom.multival import MultiValue

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.readers.dicom.instance import Dicom
from lungsdk.readers.file_types import file_format

FIELDS = {
    "patient_name": "PatientName",
    "patient_id": "PatientID",
    "birth_date": "PatientBirthDate",
    "sex": "PatientSex",
    "study_date": "StudyDate",
    "accession": "AccessionNumber",
}
LONGEST = 200  # a value whose length is damaged runs on through the file


def read_header(path: Path) -> Dataset:
    """Empty for what is not DICOM or cannot be read. Reading its pixels will give the reason."""
    try:
        with refusing_damage():
            return Dicom.open(path).header if file_format(path) == "dicom" else Dataset()
    except Refusal:
        return Dataset()


def header_text(header: Dataset, keyword: str) -> str:
    """In the file's own character set. Empty if it is absent or damaged."""
    try:
        with refusing_damage():
            value = header.get(keyword) or ""
            return ("/".join(map(str, value)) if isinstance(value, MultiValue) else str(value)).strip("\0 ")[:LONGEST]
    except Refusal:
        return ""


def identify(header: Dataset) -> dict[str, str]:
    """`FIELDS` as people write them."""
    found = {name: header_text(header, keyword) for name, keyword in FIELDS.items()}
    dates = {name: re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", found[name]) for name in ("birth_date", "study_date")}
    return found | dates | {"patient_name": " ".join(found["patient_name"].replace("^", " ").split())}
