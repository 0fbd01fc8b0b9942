"""What a film's header is taken to say of its view, its body part and its patient's age."""

import numpy as np
import pytest

from lungsdk.core.errors import Refusal
from lungsdk.readers.film import read_film
from support.dicoms import dicom, item, save


@pytest.fixture
def cause(tmp_path):
    def of(**elements):
        try:
            read_film(save(dicom(np.eye(8, dtype="u2"), **elements), tmp_path / "film.dcm"))
        except Refusal as refusal:
            return refusal.cause
        return None

    return of


def coded(value, scheme, meaning):
    return item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)


@pytest.mark.parametrize(
    ("code", "view"),
    [
        (("399173006", "SCT", "seitlich links"), "LATERAL"),
        (("R-10232", "SRT", "profil droit"), "LATERAL"),
        (("R-102CD", "SNM3", "PA"), "LATERAL"),
        (("R-10220", "SNM3", "OAI"), "OBLIQUE"),
        (("399061009", "SCT", ""), "AXIAL"),
        (("17", "99VENDOR", "Chest LAT"), "LAT"),
        (("18", "99VENDOR", "AP lordotic"), "LORDOTIC"),
        (("19", "99VENDOR", "Chest PA/LAT"), None),
        (("272479007", "SCT", "Torax PA y lateral"), None),
        (("R-10214", "SNM3", "PA + LAT"), None),
        (("R-10206", "SRT", "lit, decubitus dorsal"), None),
        (("399173006", "99VENDOR", "Thorax"), None),
    ],
)
def test_views(cause, code, view):
    assert cause(ViewCodeSequence=[coded(*code)]) == (view and f"The header gives the view as {view}")


@pytest.mark.parametrize(
    ("codes", "part"),
    [
        ([("72696002", "SCT", "Knie")], "KNEE"),
        ([("T-D4000", "SNM3", "Bauch")], "ABDOMEN"),
        ([("T-11502", "SRT", "Thorax")], "THORACIC SPINE"),
        ([("T-D3000", "SRT", "Hand")], None),
        ([("416550000", "SCT", "")], None),
        ([("T-11300", "SRT", "Rib")], None),
        ([("818981001", "SCT", "Abdomen"), ("816094009", "SCT", "Chest")], None),
        ([("72696002", "99VENDOR", "")], None),
    ],
)
def test_regions(cause, codes, part):
    regions = [coded(*code) for code in codes]
    assert cause(AnatomicRegionSequence=regions) == (part and f"The header gives the body part as {part}")


@pytest.mark.parametrize(
    ("age", "born", "taken", "others", "is_child"),
    [
        *(("", day, day, {}, False) for day in ("00010101", "11111111", "18581117", "19000101", "19700101")),
        *(("000D", day, day, {}, False) for day in ("20000101", "20200101", "99991231")),
        ("", "19000101", "19010101", {}, False),
        ("", "19900517", "20000101", {}, False),  # a flat clock battery
        ("", "20190303", "20190303", {"PatientIdentityRemoved": "YES"}, False),
        ("", "20190303", "20190303", {"DeidentificationMethod": "Basic"}, False),
        ("000Y", "", "20240517", {}, False),
        ("000Y", "19600517", "20240517", {}, False),
        ("", "20240517", "20240517", {}, True),
        ("000D", "20240517", "20240517", {}, True),
        ("000Y", "20240101", "20240517", {"PatientIdentityRemoved": "YES"}, True),
        ("", "20200101", "20240101", {}, True),
        ("", "20200517", "19000101", {"AcquisitionDate": "20240517"}, True),
        ("003D", "19000101", "19000101", {}, True),
    ],
)
def test_placeholders_are_no_age_and_children_are_refused(cause, age, born, taken, others, is_child):
    found = cause(PatientAge=age, PatientBirthDate=born, StudyDate=taken, **others)
    assert found == ("The header gives an age under 15, and the model is for adults" if is_child else None)
