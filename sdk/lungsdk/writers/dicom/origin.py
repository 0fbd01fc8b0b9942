"""What each of our DICOM objects takes from its source, and the UIDs that they get."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydicom import DataElement, Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.valuerep import DA, TM

from lungsdk.core.identity import derived_uid
from lungsdk.core.result import Result
from lungsdk.core.version import VERSION
from lungsdk.readers.dicom.instance import Dicom, valid_uid
from lungsdk.readers.dicom.patient import header_text
from lungsdk.readers.dicom.suitability import MAKER

UIDS = ("SOPClassUID", "SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID")
NAMES = ("PatientName", "PatientID", "AccessionNumber", "StudyID", "ReferringPhysicianName")
# A value of another form is left empty, since one bad date must not cost a film its report.
FORMS: dict[str, Callable[[str], object]] = {
    "PatientBirthDate": DA,
    "StudyDate": DA,
    "StudyTime": TM,
    "PatientSex": ("M", "F", "O").index,
}
GEOMETRY = (
    "Modality Rows Columns NumberOfFrames FrameOfReferenceUID PositionReferenceIndicator ImagePositionPatient "
    "ImageOrientationPatient PixelSpacing SliceThickness "
    "SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence"
)
SERIES_NUMBERS = {"report": 9001, "picture": 9002, "mask": 9003}


@dataclass(frozen=True)
class Origin:
    result: Result
    sources: list[Dataset]  # under a standard class, since highdicom refuses a vendor's own
    true_class: str

    @classmethod
    def of(cls, result: Result, headers: Sequence[Dataset], with_geometry: bool) -> "Origin | None":
        if all(valid_uid(Dicom(header).text(keyword)) for header in headers for keyword in UIDS):
            return cls(
                result, [_reference(header, with_geometry) for header in headers], Dicom(headers[0]).text("SOPClassUID")
            )
        return None

    def uid(self, role: str) -> str:
        """The same for the same answer on the same image, so a PACS that is sent it twice keeps one."""
        result, source = self.result, self.sources[0]
        answer = (result.model, result.threshold, result.reason, result.score, result.findings)
        return derived_uid(role, source.SOPInstanceUID, source.StudyInstanceUID, source.PatientID, answer)

    def restore_class(self, made: Dataset) -> None:
        instances = {source.SOPInstanceUID for source in self.sources}

        def restore(item: Dataset, element: DataElement) -> None:
            if element.keyword == "ReferencedSOPInstanceUID" and element.value in instances:
                item.ReferencedSOPClassUID = self.true_class

        made.walk(restore)

    def common(self, kind: str) -> dict[str, Any]:
        """The arguments that every one of highdicom's classes takes."""
        return {
            "series_instance_uid": self.uid(f"{kind} series"),
            "series_number": SERIES_NUMBERS[kind],
            "series_description": f"{MAKER}: {self.result.verdict} ({kind})",
            "sop_instance_uid": self.uid(kind),
            "instance_number": 1,
            "manufacturer": MAKER,
            "manufacturer_model_name": self.result.model["name"][:64],
            "software_versions": VERSION,
            "specific_character_set": "ISO_IR 192",
            "transfer_syntax_uid": uid.ExplicitVRLittleEndian,
        }


def _reference(header: Dataset, with_geometry: bool) -> Dataset:
    reference = Dataset()
    reference.file_meta = FileMetaDataset()
    reference.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    for keyword in UIDS:
        setattr(reference, keyword, Dicom(header).text(keyword))
    for keyword in NAMES:
        setattr(reference, keyword, header_text(header, keyword))
    for keyword, parse in FORMS.items():
        try:
            parse(value := header_text(header, keyword))
        except (ValueError, OverflowError):
            value = ""
        setattr(reference, keyword, value)
    if issuer := header_text(header, "IssuerOfPatientID"):
        reference.IssuerOfPatientID = issuer
    reference.SOPClassUID = uid.SecondaryCaptureImageStorage
    if with_geometry:
        reference.SOPClassUID = (
            uid.EnhancedCTImageStorage if "PerFrameFunctionalGroupsSequence" in header else uid.CTImageStorage
        )
        for element in (header[keyword] for keyword in GEOMETRY.split() if keyword in header):
            reference.add(element)
        # A segmentation needs both, and anonymisers drop them.
        reference.FrameOfReferenceUID = reference.get("FrameOfReferenceUID") or derived_uid(reference.SeriesInstanceUID)
        reference.SliceThickness = reference.get("SliceThickness") or 1
    return reference
