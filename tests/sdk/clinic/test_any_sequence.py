"""The node's store under any sequence of sends, corrections, kills, full disks, clock jumps and PACS faults."""

import errno
import os
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch

import pydicom
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test
from pydicom.filereader import read_file_meta_info

from lungsdk.clinic import sending
from lungsdk.clinic.node import Node
from lungsdk.clinic.results_folder import ResultsFolder
from lungsdk.clinic.store import Delivery
from lungsdk.clinic.store.database import Database
from lungsdk.core.errors import LungSDKError
from support.dicoms import save
from support.node import Pacs, query, start_worker
from support.phantoms import drawn_film

FILMS = st.integers(1, 3)
PATIENTS = st.sampled_from([("A", "Ann"), ("A", "Anne"), ("B", "Bob")])
READS = ("SELECT", "PRAGMA")


class Killed(BaseException):
    pass


class Disk:
    """After some more writes, every write fails: with a kill, nothing that would tidy up can run either."""

    def __init__(self):
        self.mend()

    def mend(self):
        self.writes_left, self.kills = float("inf"), False

    def write(self, full):
        self.writes_left -= 1
        if self.writes_left < 0:
            raise Killed if self.kills else full

    def patches(self):
        run = Database.run

        def run_statement(store, statement, *values):
            if not statement.startswith(READS):
                with store._guarded():
                    self.write(sqlite3.OperationalError("database or disk is full"))
            return run(store, statement, *values)

        yield patch.object(Database, "run", run_statement)
        yield patch.object(os, "fsync", lambda file: self.write(OSError(errno.ENOSPC, "No space left on device")))


class Clinic(RuleBasedStateMachine):
    """Every film has one SOP Instance UID and study, as from the worst of consoles. Only its pixels tell it apart."""

    def __init__(self, release, workers, pacs):
        super().__init__()
        self.release, self.workers, self.pacs = release, workers, pacs
        self.path, self.disk, self.held = Path(tempfile.mkdtemp(dir=release)), Disk(), ExitStack()
        self.ahead, now = 0, time.time
        for each in (*self.disk.patches(), patch.object(time, "time", lambda: now() + self.ahead)):
            self.held.enter_context(each)
        pacs.status, pacs.stored = 0, []
        self.acknowledged = {}  # each film's right patient
        self.folder = None
        self.restart(0)

    @rule(worker=st.integers(0, 1))
    def restart(self, worker):
        """The second worker has another threshold."""
        if self.folder:
            self.folder.store.close()
        self.disk.mend()
        self.worker, self.folder = worker, ResultsFolder(self.workers[worker], self.path, dicom=True)
        self.folder.store.note(pacs=str(self.pacs.address))
        self.sender = sending.Sender(self.folder.store, "LUNGSDK", self.pacs.address)
        self.node = Node(self.folder, self.sender, keep_days=1)

    def step(self, job):
        try:
            return job()
        except Killed:
            self.restart(self.worker)
        except LungSDKError:
            assert self.disk.writes_left < 0

    @rule(number=FILMS, patient=PATIENTS, assess=st.booleans())
    def send(self, number, patient, assess):
        """A new film, the same one again, or a correction."""
        same = {"StudyInstanceUID": "1.2.5", "SOPInstanceUID": "1.3.5"}
        film = drawn_film(self.release, number, number != 2, PatientID=patient[0], PatientName=patient[1], **same)
        data = save(film, self.release / "sent.dcm").read_bytes()

        def receive():
            self.node.inbox.add(film, film.SOPInstanceUID, data)
            self.acknowledged[number] = patient

        self.step(receive)
        if assess:
            self.assess()

    @rule()
    def assess(self):
        self.step(self.node.assess_next)

    @rule(status=st.sampled_from([0, 0, 0xA700, 0xC000, Pacs.BREAKS_OFF]))
    def deliver(self, status):
        self.pacs.status = status
        self.step(self.sender.send_due)

    @rule(writes=st.integers(0, 16), kills=st.booleans())
    def fail_soon(self, writes, kills):
        self.disk.writes_left, self.disk.kills = writes, kills

    @rule(years=st.sampled_from([-30, 20]))
    def jump(self, years):
        self.ahead = years * 365 * 86400

    def teardown(self):
        with self.held, closing(self.folder.store):
            self.disk.mend()
            while self.node.assess_next():
                pass
            current = list(self.folder.store.current())
            self.check_each_film_has_one_result(current)
            self.check_each_result_is_delivered_or_shown(current)
            self.restart(self.worker)
            self.pacs.status = 0
            while self.sender.send_due():
                pass
            self.check_the_pacs_ends_up_right(current)
            self.folder.store.close()

    def check_each_film_has_one_result(self, current):
        found = []
        for case in current:
            film = pydicom.dcmread(self.node.inbox.path_of(case))
            number = int.from_bytes(film.pixel_array[-1, :4].tobytes())
            assert case.result["flagged"] == (number != 2 and case.result["threshold"] < 0.95)
            assert all((self.path / file).exists() for file in (case.page, *case.files))
            found.append((number, (case.patient["patient_id"], case.patient["patient_name"])))
        assert sorted(found) == sorted(self.acknowledged.items())

    def check_each_result_is_delivered_or_shown(self, current):
        self.folder.export()
        undelivered = [
            Delivery(*row)
            for row in query(self.path, "SELECT * FROM deliveries WHERE due NOT NULL OR failure NOT NULL")
        ]
        shown = self.uids_of(each.file for each in undelivered)
        stored = {each.SOPInstanceUID for each in self.pacs.stored}
        assert self.uids_of(file for case in current for file in case.dicom_files) <= stored | shown
        failed, page = sum(bool(each.failure) for each in undelivered), (self.path / "index.html").read_text()
        assert f" {len(undelivered) - failed} waiting to be sent" in page
        assert ("could not be delivered" in page) == bool(failed)

    def check_the_pacs_ends_up_right(self, current):
        """It has each current result. Any other object is an earlier result of the right patient, or is withdrawn."""
        notes = [each for each in self.pacs.stored if each.Modality == "KO"]
        withdrawn = {
            item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for note in notes for item in note.ContentSequence
        }
        owners = {}
        for each in self.pacs.stored:
            if each.Modality != "KO" and each.SOPInstanceUID not in withdrawn:
                owner = (each.PatientID, str(each.PatientName))
                assert owners.setdefault(each.SOPInstanceUID, owner) == owner
        for case in current:
            patient = (case.patient["patient_id"], case.patient["patient_name"])
            assert [owners.pop(each) for each in self.uids_of(case.dicom_files)] == [patient] * 2
            for earlier in self.folder.store.of_film(case.film):
                if earlier.patient == case.patient:
                    for each in self.uids_of(earlier.dicom_files):
                        owners.pop(each, None)
        assert not owners

    def uids_of(self, files):
        return {read_file_meta_info(self.path / file).MediaStorageSOPInstanceUID for file in files}


def test_no_sequence_loses_or_misfiles_a_film(release, monkeypatch):
    for name, value in {"RETRY_SECONDS": 0, "REFUSED_RETRY_SECONDS": 0, "MOST_REFUSALS": 2}.items():
        monkeypatch.setattr(sending, name, value)
    model = release / "bundles/film"
    with start_worker(model) as usual, start_worker(model, 0.95) as strict, closing(Pacs()) as pacs:
        run_state_machine_as_test(
            lambda: Clinic(release, (usual, strict), pacs),
            settings=settings(
                max_examples=int(os.environ.get("SEQUENCES", 20)),
                stateful_step_count=25,
                derandomize=True,
                deadline=None,
                database=None,
                suppress_health_check=list(HealthCheck),
            ),
        )
