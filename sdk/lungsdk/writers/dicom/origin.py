"""What each of our DICOM objects takes from its source, and the UIDs that they get."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydicom import DataElement, Dataset, config, uid
from pydicom.datadict import dictionary_VR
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
ISSUER = "IssuerOfPatientID"
MOMENTS: dict[str, Callable[[str], object]] = {"PatientBirthDate": DA, "StudyDate": DA, "StudyTime": TM}
SEXES = ("M", "F", "O")
LOSSY = ("LossyImageCompressionRatio", "LossyImageCompressionMethod")
LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)
GEOMETRY = (
    "Modality Rows Columns NumberOfFrames FrameOfReferenceUID PositionReferenceIndicator ImagePositionPatient "
    "ImageOrientationPatient PixelSpacing SliceThickness "
    "SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence"
)
SERIES_NUMBERS = {"report": 9001, "picture": 9002, "mask": 9003}


@dataclass(frozen=True)
class Origin:
    result: Result
    # Under a standard class, since highdicom refuses a vendor's own. Without names, since its warnings quote them.
    sources: list[Dataset]
    true_class: str
    names: dict[str, str]
    character_set: list[str]
    lossy: Dataset | None  # the header of a source that has been through lossy compression

    @classmethod
    def of(cls, result: Result, headers: Sequence[Dataset], with_geometry: bool) -> "Origin | None":
        """None for a source that names no study."""
        first = Dicom(headers[0])
        if not first.text("StudyInstanceUID"):
            return None
        return cls(
            result,
            [_reference(header, with_geometry) for header in headers],
            valid_uid(first.text("SOPClassUID")) or uid.SecondaryCaptureImageStorage,
            {keyword: header_text(first.header, keyword) for keyword in (*NAMES, ISSUER)},
            header_text(first.header, "SpecificCharacterSet").split("/"),
            next(filter(_is_lossy, headers), None),
        )

    def uid(self, role: str) -> str:
        """The same for the same answer on the same image, so a PACS that is sent it twice keeps one."""
        result, source = self.result, self.sources[0]
        answer = (result.model, result.threshold, result.reason, result.score, result.findings)
        return derived_uid(role, source.SOPInstanceUID, source.StudyInstanceUID, self.names["PatientID"], answer)

    def restore_class(self, made: Dataset) -> None:
        instances = {source.SOPInstanceUID for source in self.sources}

        def restore(item: Dataset, element: DataElement) -> None:
            if element.keyword == "ReferencedSOPInstanceUID" and element.value in instances:
                item.ReferencedSOPClassUID = self.true_class

        made.walk(restore)

    def restore_names(self, made: Dataset) -> None:
        """As the source has them, valid or not, since that is how the PACS knows the patient."""
        for keyword, text in self.names.items():
            if text:
                made.add(DataElement(keyword, dictionary_VR(keyword), text, validation_mode=config.IGNORE))

    def mark_as_lossy(self, image: Dataset) -> None:
        """What is derived from a lossy image must say so."""
        if self.lossy is not None:
            image.LossyImageCompression = "01"
            if all(header_text(self.lossy, keyword) for keyword in LOSSY):
                for keyword in LOSSY:
                    image.add(self.lossy[keyword])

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
    study = Dicom(header).text("StudyInstanceUID")
    for keyword in UIDS:
        stated = Dicom(header).text(keyword)
        setattr(reference, keyword, valid_uid(stated) or derived_uid(keyword, stated, study))
    for keyword in NAMES:
        setattr(reference, keyword, "")
    for keyword, parse in MOMENTS.items():
        setattr(reference, keyword, _in_standard_form(header_text(header, keyword), parse))
    reference.PatientSex = sex if (sex := header_text(header, "PatientSex")) in SEXES else ""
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


def _in_standard_form(moment: str, parse: Callable[[str], object]) -> str:
    """Old consoles write 2020.01.31 and 12:30:00. What cannot be read is left empty, and costs a film no report."""
    plain = re.sub(r"^(\d{4})[./-](\d\d)[./-](\d\d)$", r"\1\2\3", moment).replace(":", "")
    try:
        parse(plain)
    except (ValueError, OverflowError):
        return ""
    return plain if re.fullmatch(r"[0-9]*(\.[0-9]{1,6})?", plain) else ""


def _is_lossy(header: Dataset) -> bool:
    dicom = Dicom(header)
    return dicom.text("LossyImageCompression") == "01" or dicom.syntax in LOSSY_SYNTAXES
