"""Amending our own DICOM objects: the same ones under new UIDs, and a note that withdraws them."""

import io

import highdicom
import pydicom
from pydicom import Dataset
from pydicom.sr.coding import Code

from lungsdk.core.identity import derived_uid
from lungsdk.core.version import VERSION
from lungsdk.readers.dicom.patient import header_text
from lungsdk.readers.dicom.suitability import MAKER
from lungsdk.writers.dicom.encoding import encoded, use_character_set

REJECTED_FOR_SAFETY = Code("113037", "DCM", "Rejected for Patient Safety Reasons")
SERIES_NUMBER = 9004


def reissued(files: dict[str, bytes], revision: str) -> dict[str, bytes]:
    """One result's objects, with instance and series UIDs that are this `revision`'s own."""
    objects = {name: _read(data) for name, data in files.items()}
    own = {uid for each in objects.values() for uid in (each.SOPInstanceUID, each.SeriesInstanceUID)}
    for each in objects.values():
        for element in (*each.iterall(), *each.file_meta):
            if element.VR == "UI" and element.VM == 1 and element.value in own:
                element.value = derived_uid(str(element.value), revision)
    return {name: encoded(each) for name, each in objects.items()}


def rejection_note(files: list[bytes]) -> bytes:
    """IHE's rejection note (IOCM) for one result's objects, in their study and under their patient."""
    objects = list(map(_read, files))
    instances = sorted(str(each.SOPInstanceUID) for each in objects)
    note = highdicom.ko.KeyObjectSelectionDocument(
        evidence=objects,
        content=highdicom.ko.KeyObjectSelection(REJECTED_FOR_SAFETY, objects),
        series_instance_uid=derived_uid("rejection series", instances),
        series_number=SERIES_NUMBER,
        series_description=f"{MAKER}: results withdrawn (wrong patient details)",
        sop_instance_uid=derived_uid("rejection", instances),
        instance_number=1,
        manufacturer=MAKER,
        software_versions=VERSION,
    )
    use_character_set(note, header_text(objects[0], "SpecificCharacterSet").split("/"))
    return encoded(note)


def _read(data: bytes) -> Dataset:
    return pydicom.dcmread(io.BytesIO(data))
