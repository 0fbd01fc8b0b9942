"""`lungsdk listen`, between DCMTK's sender and a real Orthanc, all on loopback."""

import json
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pydicom import uid

from lungsdk.clinic import node, receiving, sending
from support.common import report, run
from support.dicoms import ct_slices, dicom, save
from support.node import LOOPBACK, idle, query, running_node, wait_until

# Not from PATH, where pynetdicom puts programs of the same names.
ORTHANC, STORESCU, ECHOSCU = (
    shutil.which(name, path="/usr/bin:/usr/sbin") for name in ("Orthanc", "storescu", "echoscu")
)


def free_port():
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


@pytest.fixture
def small(chest):
    return chest[::2, ::2].copy()


@pytest.fixture
def site(model, tmp_path, monkeypatch):
    monkeypatch.setattr(node, "PAUSE_SECONDS", 0.05)
    monkeypatch.setattr(node, "RETENTION_CHECK_SECONDS", 0.2)
    monkeypatch.setattr(sending, "REFUSED_RETRY_SECONDS", 0.2)
    with running_node(model, tmp_path / "cases") as site:
        yield site


def test_a_resent_film_is_one_case_and_our_own_output_is_none(site, small):
    film = dicom(small)
    assert site.send(film, film, dicom(small, uid.JPEGLSLossless, SOPInstanceUID=film.SOPInstanceUID)) == [0] * 3
    wait_until(lambda: idle(site.folder))
    for each in site.stored:
        each.file_meta = film.file_meta
    assert site.send(*site.stored, report()) == [0] * 3
    wait_until(lambda: idle(site.folder))
    assert (len(site.stored), query(site.folder, "SELECT section FROM cases")) == (2, [("flagged",)])


def test_one_uid_on_two_patients_is_two_cases_and_a_ct_series_is_one(site, small):
    slices = ct_slices(lambda at: at[..., 0], [(0, 0, z) for z in range(4)])
    site.send(*(dicom(small, SOPInstanceUID="1.2.5", PatientID=each) for each in "ab"), *slices)
    wait_until(lambda: idle(site.folder))
    assert sorted(query(site.folder, "SELECT section FROM cases")) == [("flagged",), ("flagged",), ("not assessed",)]
    assert sum("not assessed" in each.SeriesDescription for each in site.stored) == 2


def test_only_the_allowed_may_call(site, small, cli, tmp_path):
    assert site.send(dicom(small), title="STRANGER") is site.send(dicom(small), title="ELSEWHERE") is None
    status, _, err = cli("listen", "--bind", "0.0.0.0", "--out", tmp_path / "other")
    assert (status, "--allow" in err, (tmp_path / "other").exists()) == (2, True, False)


def test_a_full_disk_is_a_failure_status(site, small, monkeypatch):
    monkeypatch.setattr(receiving, "RESERVE_BYTES", 2**62)
    assert site.send(dicom(small)) == [0xA700]
    assert not list(site.folder.glob("received/*"))


def test_retention_spares_what_the_pacs_has_not_taken(site, small, monkeypatch):
    site.status = 0xA700
    site.send(dicom(small))
    wait_until(lambda: query(site.folder, "SELECT * FROM node WHERE value LIKE '%0xa700%'"))
    now = time.time
    monkeypatch.setattr(node, "time", SimpleNamespace(time=lambda: now() + 2 * 86400, monotonic=time.monotonic))
    time.sleep(0.6)
    assert len(list(site.folder.glob("received/*"))) == 1
    site.status = 0
    wait_until(lambda: not query(site.folder, "SELECT * FROM cases"))
    assert (len(site.stored), [*site.folder.glob("*/*"), *site.folder.glob("*.dcm"), *site.folder.glob("*.png")]) == (
        2,
        [],
    )


def test_a_film_that_always_fails_blocks_no_other(site, small, model, monkeypatch):
    assess = model.task.assess

    def failing(name, *rest):
        assert b"POISON" not in Path(name).read_bytes()
        return assess(name, *rest)

    monkeypatch.setattr(model.task, "assess", failing)
    site.send(dicom(small, PatientID="POISON"), dicom(small))
    wait_until(lambda: idle(site.folder))
    assert sorted(query(site.folder, "SELECT section FROM cases")) == [("flagged",), ("not assessed",)]


class Service:
    """A program that can be killed and started again."""

    def __init__(self, command, port, log):
        self.command, self.port, self.log = list(map(str, command)), port, log

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        wait_until(lambda: subprocess.run([ECHOSCU, LOOPBACK, str(self.port)], capture_output=True).returncode == 0)

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def clinic(tmp_path):
    if not (ORTHANC and STORESCU):
        pytest.skip("needs Orthanc and DCMTK")
    http, pacs_port, port = free_port(), free_port(), free_port()
    settings = {"HttpPort": http, "HttpBindAddresses": [LOOPBACK], "DicomPort": pacs_port, "RemoteAccessAllowed": False}
    (tmp_path / "orthanc.json").write_text(json.dumps(settings | {"StorageDirectory": str(tmp_path / "pacs")}))
    listen = [sys.executable, "-m", "lungsdk", "listen", "--out", tmp_path / "cases", "--port", port]
    pacs = Service([ORTHANC, tmp_path / "orthanc.json"], pacs_port, tmp_path / "pacs.log")
    ours = Service([*listen, "--pacs", f"ORTHANC@{LOOPBACK}:{pacs_port}"], port, tmp_path / "node.log")

    def ask(path):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://{LOOPBACK}:{http}/{path}"
        ) as reply:
            return json.load(reply)

    for service in (pacs, ours):
        service.start()
    yield SimpleNamespace(pacs=pacs, node=ours, ask=ask, folder=tmp_path / "cases")
    for service in (pacs, ours):
        service.kill()


@pytest.mark.slow
def test_results_join_their_study_in_orthanc(clinic, small, tmp_path):
    films = [
        save(
            dicom(pixels, StudyInstanceUID=f"1.2.{at}", SeriesInstanceUID=f"1.3.{at}", PatientID=f"SECRET{at}"),
            tmp_path / f"{at}.dcm",
        )
        for at, pixels in enumerate([small, 4095 - small])
    ]
    for port in (clinic.pacs.port, clinic.node.port):
        run(STORESCU, LOOPBACK, str(port), *films)
    wait_until(lambda: clinic.ask("statistics")["CountInstances"] == 6)
    studies = sorted(clinic.ask("studies?expand"), key=lambda study: study["MainDicomTags"]["StudyInstanceUID"])
    for study, verdict in zip(studies, ("flagged", "not assessed"), strict=True):
        series = [
            each["MainDicomTags"].get("SeriesDescription", "") for each in clinic.ask(f"studies/{study['ID']}/series")
        ]
        assert sorted(series) == ["", f"lungsdk: {verdict} (picture)", f"lungsdk: {verdict} (report)"]
    shown = r"0 waiting to be sent to ORTHANC\S+\s+Last contact: \d"
    wait_until(lambda: re.search(shown, (clinic.folder / "index.html").read_text()))
    clinic.node.process.terminate()
    assert clinic.node.process.wait() == 0
    assert not any(word in clinic.node.log.read_text() for word in ("SECRET", "Private"))


@pytest.mark.slow
def test_no_acknowledged_film_is_lost_to_kills_or_a_stopped_pacs(clinic, small, tmp_path):
    films = [save(dicom(small, StudyInstanceUID=f"1.2.{at}"), tmp_path / f"films/{at}.dcm") for at in range(200)]

    def send(film):
        """As a scanner does: until it is acknowledged, and then never again."""
        wait_until(
            lambda: (
                b"(Success)"
                in subprocess.run(
                    [STORESCU, "-v", LOOPBACK, str(clinic.node.port), film],
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                ).stdout
            )
        )

    rng = np.random.default_rng(0)
    with ThreadPoolExecutor(4) as senders:
        sent = senders.map(send, films)
        for turn in range(8):
            time.sleep(rng.uniform(0.1, 1.5))
            clinic.node.kill()
            if turn in (2, 5):
                (clinic.pacs.kill if turn == 2 else clinic.pacs.start)()
            clinic.node.start()
        list(sent)
    wait_until(lambda: idle(clinic.folder), 300)
    assert query(clinic.folder, "SELECT section, count(*) FROM cases GROUP BY section") == [("flagged", 200)]
    assert [len(study["Series"]) for study in clinic.ask("studies?expand")] == [2] * 200
    assert clinic.ask("statistics")["CountInstances"] == 400
