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
from types import SimpleNamespace

import numpy as np
import pytest

from support.common import run
from support.dicoms import dicom, save
from support.node import LOOPBACK, idle, query, wait_until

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
        for at, pixels in enumerate([small, small[: len(small) * 3 // 8].copy()])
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
