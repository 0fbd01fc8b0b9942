"""The node, between a console and a PACS on loopback."""

import logging
import shutil
import subprocess
import time
from functools import partial
from types import SimpleNamespace

import highdicom
import pytest
from pydicom import uid

from lungsdk.clinic import inbox, node, retention, sending
from support.common import report
from support.dicoms import ct_slices, save
from support.node import query, running_node, wait_until
from support.phantoms import current_patients, drawn_film

FUJI_CR = "1.2.392.200036.9125.1.1.2"
A_MOMENT = 0.3 / 86400  # in days


@pytest.fixture
def start(release, monkeypatch):
    monkeypatch.setattr(node, "PAUSE_SECONDS", 0.05)
    monkeypatch.setattr(sending, "REFUSED_RETRY_SECONDS", 0.05)
    return partial(running_node, release / "bundles/film", release / "cases")


@pytest.fixture
def film(release):
    return partial(drawn_film, release)


def values_of(dataset):
    """Without the VRs, which an implicit transfer syntax does not carry."""
    return {element.tag: element.value for element in dataset}


def deliver(site, *datasets):
    assert site.send(*datasets) == [0] * len(datasets)
    wait_until(site.idle)


def worklist(site):
    return (site.folder / "index.html").read_text()


def test_a_resent_film_is_one_case_and_our_own_output_is_none(start, film):
    with start() as site:
        deliver(site, film(1), film(1), film(1, syntax=uid.JPEGLSLossless), film(1, StationName="another"))
        deliver(site, *site.stored, report())
    assert (len(site.stored), query(site.folder, "SELECT section FROM cases")) == (2, [("flagged",)])
    assert len(list(site.folder.glob("received/*"))) == 1


@pytest.mark.parametrize("flags", [(True, False), (False, True), (True, True)])
def test_two_films_under_one_uid_are_two_cases_with_their_own_results(start, film, flags):
    same = {"StudyInstanceUID": "1.2.5", "SOPInstanceUID": "1.3.5", "PatientID": "A"}
    with start() as site:
        deliver(site, *(film(number, flagged, **same) for number, flagged in enumerate(flags)))
    assert [row[2] for row in current_patients(site.folder)] == sorted("yes" if each else "no" for each in flags)
    assert len({each.SOPInstanceUID for each in site.stored}) == 4


def test_a_ct_series_is_one_case(start):
    with start() as site:
        deliver(site, *ct_slices(lambda at: at[..., 0], [(0, 0, z) for z in range(4)]))
    assert query(site.folder, "SELECT section FROM cases") == [("not assessed",)]
    assert sum("not assessed" in each.SeriesDescription for each in site.stored) == 2


@pytest.mark.parametrize(
    "corrected", [{"PatientID": "RIGHT"}, {"PatientName": "Right^Name"}, {"StudyInstanceUID": "1.9"}]
)
def test_a_correction_withdraws_the_earlier_results(start, film, corrected, tmp_path):
    with start() as site:
        deliver(site, film(1))
        deliver(site, film(1, syntax=uid.JPEGLSLossless, **corrected))
    wrong, (note, *right) = site.stored[:2], site.stored[2:]
    ((keyword, value),) = corrected.items()
    assert [each[keyword].value for each in right] == [value] * 2
    assert (
        len({each.SOPInstanceUID for each in site.stored}) == len({each.SeriesInstanceUID for each in site.stored}) == 5
    )
    assert (note.ConceptNameCodeSequence[0].CodeValue, note[keyword].value) == ("113037", wrong[0][keyword].value)
    withdrawn = {item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for item in note.ContentSequence}
    assert withdrawn == {each.SOPInstanceUID for each in wrong}
    assert len(current_patients(site.folder)) == 1
    assert "Check the PACS for 1" in worklist(site)
    if shutil.which("dciodvfy"):
        checked = subprocess.run(["dciodvfy", save(note, tmp_path / "note.dcm")], capture_output=True, text=True)
        assert "Error" not in checked.stderr


def test_what_was_corrected_before_it_was_sent_never_is(start, film):
    with start(with_pacs=False) as site:
        deliver(site, film(1), film(1, PatientID="RIGHT"))
    with start() as site:
        wait_until(site.idle)
    assert [each.PatientID for each in site.stored] == ["RIGHT"] * 2
    assert "Check the PACS" not in worklist(site)


def test_the_same_pixels_under_another_uid_and_patient_are_pointed_out(start, film):
    with start() as site:
        deliver(site, film(1), film(1, SOPInstanceUID="1.9", PatientID="OTHER"), film(2))
    assert (len(current_patients(site.folder)), worklist(site).count("under another patient too")) == (3, 2)


def test_only_the_allowed_may_call(start, film, cli, tmp_path):
    with start() as site:
        assert site.send(film(1), title="STRANGER") is site.send(film(1), title="ELSEWHERE") is None
    status, _, err = cli("listen", "--bind", "0.0.0.0", "--out", tmp_path / "other")
    assert (status, "--allow" in err, (tmp_path / "other").exists()) == (2, True, False)


def test_a_full_disk_is_a_failure_status(start, film, monkeypatch):
    monkeypatch.setattr(inbox, "RESERVE_BYTES", 2**62)
    with start() as site:
        assert site.send(film(1)) == [0xA700]
    assert not list(site.folder.glob("received/*"))


def test_retention_spares_what_the_pacs_has_not_taken(start, film):
    with start(with_pacs=False, keep_days=A_MOMENT) as site:
        deliver(site, film(1), film(2, StudyInstanceUID=""))
        time.sleep(0.8)
    assert len(current_patients(site.folder)) == 2
    with start(keep_days=A_MOMENT) as site:
        wait_until(lambda: len(query(site.folder, "SELECT * FROM cases")) == 1)
        site.pacs.status = 0xA700
        site.send(film(3))
        wait_until(lambda: query(site.folder, "SELECT * FROM deliveries WHERE tries > 12"))
        assert len(list(site.folder.glob("received/*"))) == 2
        site.pacs.status = 0
        wait_until(lambda: len(query(site.folder, "SELECT * FROM cases")) == 1)
    assert sorted(each.PatientID for each in site.stored) == ["P1", "P1", "P3", "P3"]
    assert [row[0] for row in current_patients(site.folder)] == ["P2"]  # it has no DICOM results to deliver
    assert (
        len(list(site.folder.glob("*/*"))),
        len(list(site.folder.glob("*.png"))),
        list(site.folder.glob("*.dcm")),
    ) == (2, 1, [])
    assert "No DICOM result could be made" in worklist(site)


def test_a_jump_of_the_clock_deletes_nothing(start, film, monkeypatch):
    with start(keep_days=1) as site:
        deliver(site, film(1))
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 17 * 365 * 86400)
    with start(keep_days=1) as site:
        deliver(site, film(2))
    assert len(current_patients(site.folder)) == 2


def test_days_of_running_add_up_over_restarts(start, film, monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(retention, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with start(keep_days=1) as site:
        deliver(site, film(1))
        clock.now = 0.6 * 86400
    clock.now = 0
    with start(keep_days=1) as site:
        deliver(site, film(2))
        clock.now = 0.6 * 86400
        wait_until(lambda: len(query(site.folder, "SELECT * FROM cases")) == 1)
    assert [row[0] for row in current_patients(site.folder)] == ["P2"]


def test_a_duplicate_counts_as_delivered(start, film):
    with start() as site:
        site.pacs.status = 0x0111
        deliver(site, film(1))
    assert query(site.folder, "SELECT tries, failure FROM deliveries") == [(1, None)] * 2


def test_an_older_pacs_gets_the_report_in_a_class_that_it_takes(start, film, tmp_path):
    with start(classes=[uid.EnhancedSRStorage, uid.SecondaryCaptureImageStorage]) as site:
        deliver(site, film(1))
    enhanced = site.stored[0]
    assert (len(site.stored), enhanced.SOPClassUID) == (2, uid.EnhancedSRStorage)
    assert highdicom.sr.EnhancedSR.from_dataset(enhanced).content.get_planar_roi_measurement_groups()
    if shutil.which("dciodvfy"):
        checked = subprocess.run(["dciodvfy", save(enhanced, tmp_path / "sr.dcm")], capture_output=True, text=True)
        assert "Error" not in checked.stderr


@pytest.mark.parametrize(("classes", "taken"), [([uid.SecondaryCaptureImageStorage], 1), ([uid.CTImageStorage], 0)])
def test_what_a_pacs_cannot_take_is_shown_and_waits_for_a_restart(start, film, classes, taken):
    with start(classes=classes) as site:
        deliver(site, film(1))
    assert len(site.stored) == taken
    assert "1 could not be delivered. The PACS does not take Comprehensive SR" in worklist(site)
    assert "Not delivered" in worklist(site)
    with start() as site:
        wait_until(site.idle)
    assert (len(site.stored), "delivered" in worklist(site)) == (2 - taken, False)


def test_what_the_pacs_keeps_refusing_is_not_tried_for_ever(start, film):
    with start() as site:
        site.pacs.status = 0xC000
        deliver(site, film(1))
    assert query(site.folder, "SELECT tries FROM deliveries") == [(sending.MOST_REFUSALS,)] * 2
    assert "2 could not be delivered" in worklist(site)


def test_forwarding_sends_everything_on_unchanged_and_once(start, film):
    slices = ct_slices(lambda at: at[..., 0], [(0, 0, z) for z in range(3)])
    sent = [film(1, syntax=uid.JPEGLSLossless), film(2, syntax=uid.ImplicitVRLittleEndian), report(), *slices]
    with start(forward=True) as site:
        deliver(site, *sent)
        deliver(site, *site.stored)  # as a PACS does that routes everything here
    forwarded = [each for each in site.stored if each.get("Manufacturer") != "lungsdk"]
    assert (list(map(values_of, forwarded)), len(site.stored)) == (list(map(values_of, sent)), len(sent) + 6)
    assert [each.file_meta.TransferSyntaxUID for each in forwarded] == [
        each.file_meta.TransferSyntaxUID for each in sent
    ]
    assert not list(site.folder.glob("forward/*"))


def test_a_vendors_own_class_of_film(start, film):
    with start() as site:
        deliver(site, film(1, SOPClassUID=FUJI_CR))
    assert current_patients(site.folder) == [("P1", "Private Name", "yes")]
    assert site.stored[1].SourceImageSequence[0].ReferencedSOPClassUID == FUJI_CR


def test_a_console_that_can_send_nothing_is_logged(start, film, caplog):
    with start() as site, caplog.at_level(logging.WARNING, "lungsdk"):
        assert site.send(film(1, syntax=uid.DeflatedExplicitVRLittleEndian)) is None
        wait_until(lambda: "No presentation context of 'XRAY'" in caplog.text)
    assert "Computed Radiography" in caplog.text


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("study", ["1.2.840." + "1234567890." * 6 + "1", "STUDY-7"])
def test_a_study_uid_that_is_not_valid_still_gets_results_and_a_message(start, film, caplog, study):
    with start() as site, caplog.at_level(logging.WARNING, "lungsdk"):
        deliver(site, film(1, StudyInstanceUID=study))
    report, picture = site.stored
    assert (report.StudyInstanceUID.is_valid, report.StudyInstanceUID, report.PatientID) == (
        True,
        picture.StudyInstanceUID,
        "P1",
    )
    assert "study UID that is not valid" in caplog.text
    assert "study UID is not valid" in worklist(site)
