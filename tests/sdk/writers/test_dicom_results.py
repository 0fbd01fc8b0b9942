"""Results as DICOM objects."""

import csv
import shutil
import subprocess

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from lungsdk.writers.dicom.origin import MOMENTS, NAMES
from lungsdk.writers.text import as_csv, as_text, csv_header
from support.common import as_enhanced, code
from support.dicoms import ct_slices, dicom, save, save_series

CENTRE = (30, 35, 20)


def written(result):
    files = {file.split(".")[-3]: file for file in result.files if file.endswith(".dcm")}
    for file in files.values() if shutil.which("dciodvfy") else []:
        assert (
            "Error" not in subprocess.run(["dciodvfy", file], capture_output=True, text=True, errors="replace").stderr
        )
    return {kind: pydicom.dcmread(file) for kind, file in files.items()}


def test_a_film_gets_a_report_and_a_picture_in_its_study(model, chest, tmp_path):
    person = {
        "SpecificCharacterSet": "ISO_IR 144",
        "PatientName": "Иванов^Иван",
        "PatientID": "7",
        "IssuerOfPatientID": "A",
    }
    source = dicom(chest, StudyDate="2020-1-1", **person)
    result = model.predict(save(source, tmp_path / "film.dcm"), out=tmp_path, dicom=True)
    made = written(result)
    for each in made.values():
        assert (each.StudyInstanceUID, each.PatientName, each.IssuerOfPatientID) == ("1.2.3", "Иванов^Иван", "A")
    groups = highdicom.sr.ComprehensiveSR.from_dataset(made["report"]).content.get_planar_roi_measurement_groups()
    assert [group.roi.value[[0, 2]].ravel().tolist() for group in groups] == [mark.box for mark in result.findings]
    assert groups[0].get_measurements()[0].value == result.score
    image = groups[0].roi.ContentSequence[0]
    assert (image.referenced_sop_class_uid, image.referenced_sop_instance_uid) == (
        source.SOPClassUID,
        source.SOPInstanceUID,
    )
    assert made["picture"].SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert (made["picture"].pixel_array[100:] == (255, 200, 0)).all(2).sum() > 500
    assert model.predict(source, out=tmp_path, dicom=True).files[1:] != result.files[1:]
    assert (
        written(model.predict(source, out=tmp_path, dicom=True))["report"].SOPInstanceUID
        == made["report"].SOPInstanceUID
    )
    assert code(model.predict(made["picture"])) == "own_output"


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        (None, "Plain^Name"),
        ("ISO_IR 100", "Müller^Zoë"),
        ("ISO_IR 144", "Иванов^Иван"),
        ("GB18030", "Wang^XiaoDong=王^小东"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"),
        (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞=홍^길동"),
        ("ISO_IR 192", "Nguyễn^Ánh"),
    ],
)
def test_a_name_keeps_its_character_set_and_its_bytes(model, chest, tmp_path, character_set, name):
    declared = {"SpecificCharacterSet": character_set} if character_set else {}
    path = save(dicom(chest[::2, ::2].copy(), PatientName=name, **declared), tmp_path / "film.dcm")
    for made in written(model.predict(path, out=tmp_path, dicom=True)).values():
        assert made.get_item("PatientName").value == pydicom.dcmread(path).get_item("PatientName").value
        assert (made.get("SpecificCharacterSet"), made.PatientName) == (character_set, name)


@pytest.mark.filterwarnings("ignore")
def test_dates_and_times_in_their_old_form(model, chest, tmp_path):
    source = dicom(chest, StudyDate="2020.01.31", PatientBirthDate="1960-02-03", StudyTime="12:30:05")
    for made in written(model.predict(source, out=tmp_path, dicom=True)).values():
        assert (made.StudyDate, made.PatientBirthDate, made.StudyTime) == ("20200131", "19600203", "123005")


@pytest.mark.parametrize("how", [{}, {"LossyImageCompressionRatio": 8, "LossyImageCompressionMethod": "ISO_15444_1"}])
def test_what_is_made_from_a_lossy_source_says_so(ct_model, tmp_path, how):
    def hu_at(points):
        return np.where(np.linalg.norm(points - CENTRE, axis=-1) < 7, 20, -850)

    slices = ct_slices(hu_at, [(0, 0, z) for z in range(0, 40, 2)], LossyImageCompression="01", **how)
    made = written(ct_model.predict(slices, at=CENTRE, out=tmp_path, dicom=True))
    for image in (made["mask"], made["picture"]):
        assert (image.LossyImageCompression, image.get("LossyImageCompressionRatio")) == ("01", 8 if how else None)


def test_a_mark_is_described_in_the_report_and_the_table(model, chest, tmp_path):
    result = model.predict(dicom(chest, ImagerPixelSpacing=[0.4, 0.4]), out=tmp_path, dicom=True)
    mark = next(each for each in result.findings if each.side)
    words = f"{mark.side} {mark.zone} zone, {mark.size_mm:.0f} mm"
    content = highdicom.sr.ComprehensiveSR.from_dataset(written(result)["report"]).content
    group = content.get_planar_roi_measurement_groups()[result.findings.index(mark)]
    (site,) = group.finding_sites
    assert site.laterality.meaning.lower() == mark.side
    assert site.topographical_modifier.meaning.lower() == f"{mark.zone} zone of lung"
    assert [each.value for each in group.get_measurements()] == [mark.score, mark.size_mm]
    assert group[0].ContentSequence[-1].TextValue == words
    (row,) = csv.DictReader([csv_header(), as_csv(result)])
    assert words in row["marks"].split("; ")
    assert words in as_text(result)


@pytest.mark.parametrize("change", [{"ViewPosition": "LL"}, {"Rows": 5}, {"PresentationIntentType": "FOR PROCESSING"}])
def test_a_refused_film_says_so_and_has_no_score(model, chest, tmp_path, change):
    result = model.predict(dicom(chest, **change), out=tmp_path, dicom=True)
    made = written(result)
    assert "not assessed" in made["picture"].SeriesDescription
    assert made["picture"].pixel_array[:60].any()
    (group,) = highdicom.sr.ComprehensiveSR.from_dataset(made["report"]).content.get_image_measurement_groups()
    assert (group.get_measurements(), group[0].ContentSequence[-1].TextValue) == ([], result.reason.message)


@pytest.mark.parametrize("enhanced", [False, True])
def test_a_ct_nodule_gets_a_segmentation_in_its_place(ct_model, tmp_path, enhanced):
    def hu_at(points):
        return np.where(np.linalg.norm(points - CENTRE, axis=-1) < 7, 20, -850)

    slices = ct_slices(hu_at, [(0, 0, z) for z in range(40, 0, -2)], FrameOfReferenceUID="1.2.9", SliceThickness=2)
    series = save_series([as_enhanced(slices)] if enhanced else slices, tmp_path / "series")
    result = ct_model.predict(series, at=[(500, 0, 0), CENTRE], out=tmp_path, dicom=True)
    made, nodule = written(result), result.findings[1]
    volume = highdicom.seg.Segmentation.from_dataset(made["mask"]).get_volume(combine_segments=True)
    assert volume.map_indices_to_reference(np.argwhere(volume.array)).mean(0) == pytest.approx(CENTRE, abs=0.6)
    assert volume.array.sum() * volume.voxel_volume == pytest.approx(nodule.volume_mm3, rel=0.15)
    (group,) = highdicom.sr.ComprehensiveSR.from_dataset(made["report"]).content.get_volumetric_roi_measurement_groups()
    assert [each.value for each in group.get_measurements()] == [
        nodule.diameter_mm,
        nodule.volume_mm3,
        nodule.mean_hu,
        nodule.score,
    ]
    assert set(written(ct_model.predict(series, at=(500, 0, 0), out=tmp_path, dicom=True))) == {"report", "picture"}


def test_ct_that_names_no_frame_of_reference_or_thickness(ct_model, tmp_path):
    slices = ct_slices(
        lambda at: np.where(np.linalg.norm(at - CENTRE, axis=-1) < 7, 20, -850), [(0, 0, z) for z in range(0, 40, 2)]
    )
    assert set(written(ct_model.predict(slices, at=CENTRE, out=tmp_path, dicom=True))) == {"report", "picture", "mask"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_no_damage_to_a_header_stops_the_results(model, chest, tmp_path, seed):
    rng, odd = (
        np.random.default_rng(seed),
        [b"", b"20201345", b"256199", b"a\\b", b"\xff\x1b$B", b"x" * 300, b"1.02", b"=^=^=^=\n"],
    )
    keywords = [
        *NAMES,
        *MOMENTS,
        "PatientSex",
        "SpecificCharacterSet",
        "SOPClassUID",
        "SeriesInstanceUID",
        "IssuerOfPatientID",
    ]
    clean = save(dicom(chest[::2, ::2].copy()), tmp_path / "film.dcm")
    for keyword in keywords * 2:
        dataset, value, tag = pydicom.dcmread(clean), odd[rng.integers(len(odd))], Tag(keyword)
        dataset[tag] = RawDataElement(tag, None, len(value), value, 0, True, True)
        result = model.predict(dataset, out=tmp_path, dicom=True)
        assert len(result.files) == 3, keyword


@pytest.mark.parametrize("name", ["Private", "Private Name", "Private^" + "N" * 80])
def test_no_warning_or_log_quotes_a_name_that_breaks_the_standard(model, chest, tmp_path, caplog, recwarn, name):
    path = save(dicom(chest, PatientName=name, PatientID="Private-" + "7" * 80), tmp_path / "film.dcm")
    recwarn.clear()
    caplog.clear()
    result = model.predict(path, out=tmp_path, dicom=True)
    assert "Private" not in f"{caplog.text}{[str(each.message) for each in recwarn]}"
    assert [pydicom.dcmread(file).PatientName for file in result.files if file.endswith(".dcm")] == [name] * 2
