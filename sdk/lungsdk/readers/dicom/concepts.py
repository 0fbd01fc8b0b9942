"""What a coded view or anatomic region means, in the standard's own words. A file's Code Meaning is free text."""

from functools import cache

from pydicom import Dataset

from lungsdk.readers.dicom.instance import Dicom

VIEWS, REGIONS = "CID4010", "CID4009"
SNOMED_SCHEMES = {"SCT", "SRT", "SNM3", "99SDM"}  # the last three share their code values
# A frontal chest film's codes, so that it never waits for pydicom's dictionaries, and retired ones that they lack.
AT_HAND = {
    VIEWS: {
        "frontal": ("399033003", "R-10202"),
        "antero-posterior": ("399348003", "R-10206"),
        "postero-anterior": ("272479007", "R-40888", "399066004", "R-10214"),
    },
    REGIONS: {
        "chest": ("816094009", "51185008", "T-D3000"),
        "lung": ("39607008", "T-28000"),
        "abdomen": ("113345001", "T-D4000"),
        "abdomen and pelvis": ("416949008", "R-FAB57"),
        "pelvis": ("12921003", "T-D6000"),
    },
}


def standard_meaning(item: Dataset, group: str) -> str | None:
    """In capitals. None unless the item's code is in this context `group`."""
    value, scheme = (Dicom(item).text(keyword).upper() for keyword in ("CodeValue", "CodingSchemeDesignator"))
    if scheme not in SNOMED_SCHEMES:
        return None
    meaning = next((meaning for meaning, values in AT_HAND[group].items() if value in values), None)
    return (meaning or _meanings(group).get(value, "")).upper() or None


@cache
def _meanings(group: str) -> dict[str, str]:
    from pydicom.sr import Collection
    from pydicom.sr.coding import snomed_mapping

    current = {code.value: code.meaning for code in Collection(group).concepts.values()}
    older = snomed_mapping["SCT"]
    return current | {older[value]: meaning for value, meaning in current.items() if value in older}
