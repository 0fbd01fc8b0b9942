"""Refusals that a header alone justifies. A missing or unfamiliar value is left to the check on the pixels."""

import re
from datetime import datetime

from pydicom import Dataset

from lungsdk.core.errors import Refusal
from lungsdk.readers.dicom.instance import Dicom

MAKER = "lungsdk"
MIN_AGE_YEARS = 15
FILM_MODALITIES = {"", "CR", "DX", "RG", "DR", "XR", "OT", "SC"}
CHEST = re.compile(r"CHEST|TH?ORAX|LUNG")
OTHER_PARTS = re.compile(
    r"ABDOMEN(PELVIS)?|ANKLE|ARM|BRAIN|BREAST|CALCANEUS|CLAVICLE|COCCYX|ELBOW|(UPPER|LOWER|UP|LOW)?EXTREMITY|FACE|FEMUR|"
    r"FIBULA|FINGER|FOOT|FOREARM|HAND|HEAD(NECK)?|HIP|HUMERUS|JAW|KNEE|KUB|(LOWER)?LEG|NECK|ORBIT|PATELLA|PELVIS|"
    r"SCAPULA|SHOULDER|SINUS|SKULL|[CTLS]{0,2}SPINE|THIGH|THUMB|TIBIA|TOE|WRIST"
)
OTHER_VIEWS = re.compile(r"[LR]L[DO]?|[LR][AP]O|[LR]?LAT|LATERAL|OBL|OBLIQUE|DECUB|DECUBITUS|LORDOTIC")
YEARS_PER_UNIT = {"": 1, "Y": 1, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}


def is_own_output(header: Dataset) -> bool:
    return Dicom(header).text("Manufacturer") == MAKER


def check_chest_film(dicom: Dicom) -> None:
    if is_own_output(dicom.header):
        raise Refusal("own_output", "This is one of lungsdk's own results")
    modality = dicom.text("Modality").upper()
    if modality not in FILM_MODALITIES:
        named = modality if re.fullmatch("[A-Z]{2,3}", modality) else "another kind of image"
        raise Refusal("wrong_modality", f"The header says {named}, not an X-ray film")
    part = dicom.text("BodyPartExamined").upper()
    if not CHEST.search(part) and (other := _word_matching(OTHER_PARTS, part)):
        raise Refusal("wrong_body_part", f"The header gives the body part as {other}")
    coded_views = [str(code.get("CodeMeaning", "")) for code in dicom.header.get("ViewCodeSequence") or []]
    if other := _word_matching(OTHER_VIEWS, " ".join([dicom.text("ViewPosition"), *coded_views]).upper()):
        raise Refusal("wrong_view", f"The header gives the view as {other}")
    age = _age_years(dicom)
    if age is not None and age < MIN_AGE_YEARS:
        raise Refusal("too_young", f"The header gives an age under {MIN_AGE_YEARS}, and the model is for adults")
    if dicom.frames > 1:
        raise Refusal("several_frames", f"The file holds {dicom.frames} frames")


def _word_matching(pattern: re.Pattern[str], text: str) -> str | None:
    return next((word for word in re.findall("[A-Z]+", text) if pattern.fullmatch(word)), None)


def _age_years(dicom: Dicom) -> float | None:
    if stated := re.fullmatch(r"(\d{1,3}) ?([YMWD]?)", dicom.text("PatientAge").upper()):
        return int(stated[1]) * YEARS_PER_UNIT[stated[2]]
    taken = dicom.text("StudyDate") or dicom.text("AcquisitionDate") or dicom.text("ContentDate")
    try:
        born, on = (
            datetime.strptime(re.sub(r"\D", "", day), "%Y%m%d") for day in (dicom.text("PatientBirthDate"), taken)
        )
    except ValueError:
        return None
    return on.year - born.year - ((on.month, on.day) < (born.month, born.day)) if on >= born else None
