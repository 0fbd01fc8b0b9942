"""The patient's age as a header gives it, unless an anonymiser or an unset clock made it up."""

import re
from datetime import date, datetime

from lungsdk.readers.dicom.instance import Dicom

YEARS_PER_UNIT = {"": 1, "Y": 1, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}
FILM_YEARS = range(1971, 3000)  # de-identified sets shift their dates by centuries
LAST_EPOCH_YEAR = 2001  # clocks start on New Year's Day of 1970, 1980, 2000 or 2001


def age_years(dicom: Dicom) -> float | None:
    """An age of zero is the usual placeholder, so only the dates can show a newborn."""
    stated = re.fullmatch(r"(\d{1,3}) ?([YMWD]?)", dicom.text("PatientAge").upper())
    if stated and int(stated[1]):
        return int(stated[1]) * YEARS_PER_UNIT[stated[2]]
    born = _date(dicom, "PatientBirthDate")
    days = (_date(dicom, keyword) for keyword in ("StudyDate", "AcquisitionDate", "ContentDate"))
    taken = next((day for day in days if day and not _is_placeholder(day)), None)
    if not born or not taken or taken < born:
        return None
    if taken == born and (_is_new_year(born) or _is_anonymised(dicom)):
        return None  # one dummy value in every date
    return taken.year - born.year - ((taken.month, taken.day) < (born.month, born.day))


def _date(dicom: Dicom, keyword: str) -> date | None:
    try:
        return datetime.strptime(re.sub(r"\D", "", dicom.text(keyword)), "%Y%m%d").date()
    except ValueError:
        return None


def _is_anonymised(dicom: Dicom) -> bool:
    has_method = any(map(dicom.header.__contains__, ("DeidentificationMethod", "DeidentificationMethodCodeSequence")))
    return has_method or dicom.text("PatientIdentityRemoved").upper() == "YES"


def _is_placeholder(taken: date) -> bool:
    return taken.year not in FILM_YEARS or (_is_new_year(taken) and taken.year <= LAST_EPOCH_YEAR)


def _is_new_year(day: date) -> bool:
    return (day.month, day.day) == (1, 1)
