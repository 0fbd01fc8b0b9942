"""Refusals that a header alone justifies. A missing or unfamiliar value is left to the check on the pixels."""

import re

from pydicom import Dataset

from lungsdk.core.errors import Refusal
from lungsdk.readers.dicom.age import age_years
from lungsdk.readers.dicom.concepts import REGIONS, VIEWS, standard_meaning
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
BOTH_VIEWS = re.compile(r"\b(PA|AP)\b.*\bLAT(ERAL)?\b(?! DECUB)")
# Standard meanings of the codes that a frontal chest film may carry.
FRONTAL_VIEWS = {"FRONTAL", "ANTERO-POSTERIOR", "POSTERO-ANTERIOR"}
CHEST_REGIONS = re.compile(r"CHEST|LUNG|HEART|MEDIASTINUM|BRONCHUS|TRACHEA|ESOPHAGUS|RIB|STERNUM|ENTIRE BODY|PHANTOM")


def is_own_output(header: Dataset) -> bool:
    return Dicom(header).text("Manufacturer") == MAKER


def check_chest_film(dicom: Dicom) -> None:
    if is_own_output(dicom.header):
        raise Refusal("own_output", "This is one of lungsdk's own results")
    modality = dicom.text("Modality").upper()
    if modality not in FILM_MODALITIES:
        named = modality if re.fullmatch("[A-Z]{2,3}", modality) else "another kind of image"
        raise Refusal("wrong_modality", f"The header says {named}, not an X-ray film")
    if other := _other_part(dicom):
        raise Refusal("wrong_body_part", f"The header gives the body part as {other}")
    if other := _other_view(dicom):
        raise Refusal("wrong_view", f"The header gives the view as {other}")
    age = age_years(dicom)
    if age is not None and age < MIN_AGE_YEARS:
        raise Refusal("too_young", f"The header gives an age under {MIN_AGE_YEARS}, and the model is for adults")
    if dicom.frames > 1:
        raise Refusal("several_frames", f"The file holds {dicom.frames} frames")


def _other_part(dicom: Dicom) -> str | None:
    part = dicom.text("BodyPartExamined").upper()
    if not CHEST.search(part) and (other := _word_matching(OTHER_PARTS, part)):
        return other
    coded = (standard_meaning(item, REGIONS) for item in dicom.header.get("AnatomicRegionSequence") or [])
    regions = list(filter(None, coded))
    return regions[0] if regions and not any(map(CHEST_REGIONS.search, regions)) else None


def _other_view(dicom: Dicom) -> str | None:
    if other := _word_matching(OTHER_VIEWS, dicom.text("ViewPosition").upper()):
        return other
    for item in dicom.header.get("ViewCodeSequence") or []:
        if other := _other_coded_view(item):
            return other
    return None


def _other_coded_view(item: Dataset) -> str | None:
    if view := standard_meaning(item, VIEWS):
        return None if view in FRONTAL_VIEWS else _word_matching(OTHER_VIEWS, view) or view
    # A vendor's own code has only its words. "PA and lateral" names the order, and not this film.
    words = str(item.get("CodeMeaning", "")).upper()
    return None if BOTH_VIEWS.search(words) else _word_matching(OTHER_VIEWS, words)


def _word_matching(pattern: re.Pattern[str], text: str) -> str | None:
    return next((word for word in re.findall("[A-Z]+", text) if pattern.fullmatch(word)), None)
