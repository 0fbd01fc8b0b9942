"""A decoder that crashes or hangs costs only its own case."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from pydicom import uid

import lungsdk
from lungsdk.readers.dicom.instance import Dicom
from support.common import ROOT
from support.dicoms import dicom, save
from support.node import LOOPBACK, query, send, wait_until
from support.phantoms import current_patients, drawn_film

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the faults are Linux's")
CRASH, STALL, HANG = 199, 198, 197


@pytest.fixture
def start(release):
    def start(*arguments, seconds=3):
        faults = {"PYTHONPATH": str(ROOT / "tests/support/faults"), "FAULT_SECONDS": str(seconds)}
        command = [sys.executable, "-m", "lungsdk", *arguments, "--model", release / "bundles/film", "--threads", "2"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=os.environ | faults, **pipes)

    return start


def faulty_film(release, fault):
    return dicom(Dicom(drawn_film(release, 0)).pixels()[:, :fault].copy(), uid.JPEGLSLossless, PatientID=f"F{fault}")


def port_of(node):
    return int(next(line for line in node.stderr if "listens on" in line).split()[-1])


@pytest.mark.parametrize("out", [pytest.param(False, marks=pytest.mark.slow), True])
def test_a_batch_goes_on(start, release, out):
    faults = {1: CRASH, 3: STALL, 5: HANG}
    for number in range(7):
        dataset = faulty_film(release, faults[number]) if number in faults else drawn_film(release, number)
        save(dataset, release / f"in/{number}.dcm")
    with start("infer", release / "in", "--format", "jsonl", *["--out", release / "out"] * out) as batch:
        printed, _ = batch.communicate(timeout=120)
    answers = [each["flagged"] or each["reason"]["code"] for each in map(json.loads, printed.splitlines())]
    assert (batch.returncode, answers) == (
        1,
        [True, "corrupt_file", True, "unreadable_file", True, "unreadable_file", True],
    )


@pytest.mark.slow
def test_a_file_that_cannot_even_be_opened_holds_up_no_other(start, release):
    for name in ("a", "stalled", "z"):
        save(drawn_film(release, 1), release / "in" / name)
    with start("infer", release / "in", "--format", "jsonl", "--out", release / "out") as batch:
        printed, _ = batch.communicate(timeout=120)
    answers = [each["flagged"] or each["reason"]["code"] for each in map(json.loads, printed.splitlines())]
    assert answers == [True, "unreadable_file", True]


def test_the_node_goes_on(start, release):
    with start("listen", "--out", release / "cases", "--port", "0") as node:
        films = [faulty_film(release, CRASH), faulty_film(release, HANG), drawn_film(release, 1)]
        assert send((LOOPBACK, port_of(node)), *films) == [0] * 3
        wait_until(lambda: not query(release / "cases", "SELECT * FROM arrivals"))
        node.terminate()
    assert [(row[0], row[2]) for row in current_patients(release / "cases")] == [("", ""), ("F199", ""), ("P1", "yes")]


def test_a_stalled_film_does_not_hold_up_sigterm_and_stays_in_the_queue(start, release):
    with start("listen", "--out", release / "cases", "--port", "0", seconds=3600) as node:
        send((LOOPBACK, port_of(node)), faulty_film(release, STALL))
        (child,) = Path(f"/proc/{node.pid}/task/{node.pid}/children").read_text().split()
        time.sleep(0.3)
        node.terminate()
        assert node.wait(60) == 0
    assert (len(query(release / "cases", "SELECT * FROM arrivals")), Path(f"/proc/{child}").exists()) == (1, False)


def test_an_unforeseen_fault_is_the_cases_reason_and_quotes_nothing(release, monkeypatch):
    model = lungsdk.load(release / "bundles/film")
    monkeypatch.setattr(model.task, "assess", lambda source: int("Private^Name"))
    result = model.predict(release / "films/1.dcm")
    assert (result.status, "Private" in result.reason.message) == ("error", False)
