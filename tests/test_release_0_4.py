"""What users stored with 0.4.0 opens whole, and the same inputs keep their case ids and DICOM UIDs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pydicom
import pytest
from pynetdicom import AE, AllStoragePresentationContexts, evt

import lungsdk
from lungsdk.core.identity import identity_text
from lungsdk_compile import compile_run
from support import drawn
from support.node import idle, wait_until

FILMS = ["infer", "films", "--model", "bundles/film", "--dicom"]
SERIES = ["infer", "series", "--model", "bundles/nodule", "--at", "24,24,16", "--at", "500,0,0", "--dicom"]
CASES = {"classifier": [0.5, -1, 2], "clinical": [61, 3, 2, 30], "radiomics": drawn.crop(7, 99)}


@pytest.fixture(autouse=True)
def in_the_release(release, monkeypatch):
    monkeypatch.chdir(release)


@pytest.fixture
def in_its_first_folder(tmp_path, monkeypatch):
    """A case's id covers its input's whole path. The worker process must see the same one."""
    moving = tmp_path / "moved/sitecustomize.py"
    moving.parent.mkdir()
    moving.write_text(
        "import os.path\n"
        "real = os.path.realpath\n"
        f"os.path.realpath = lambda path, **options: real(path, **options).replace({str(tmp_path)!r}, '/srv/clinic')\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(moving.parent), prepend=os.pathsep)
    monkeypatch.setattr(os.path, "realpath", os.path.realpath)  # so that it is put back
    exec(moving.read_text(), {})


def case_ids(folder):
    return {page.stem for page in Path(folder).glob("cases/*.html")}


def uids(folder):
    objects = map(pydicom.dcmread, Path(folder).glob("*.lungsdk.dcm"))
    return {(each.PatientID, each.Modality): (each.SeriesInstanceUID, each.SOPInstanceUID) for each in objects}


def results(folder):
    return [json.loads(line) for line in Path(folder, "results.jsonl").read_text().splitlines()]


def assert_holds(new, old):
    """Later versions may add keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old


def test_the_text_that_ids_and_uids_hash():
    findings = [
        lungsdk.Mark([1, 2, 3, 4], 0.5),
        lungsdk.Candidate([1, 2, 3, 4], 0.5, "level 4", [2.0, 3.0], 4.1, 12.9, -20, 0.3),
        lungsdk.Nodule([1.0, 2.0, 3.0], "not_assessed", lungsdk.Reason("no_nodule", "It's clear.")),
    ]
    assert identity_text((("1.2",), {"name": "film"}, None, findings)) == (
        "(('1.2',), {'name': 'film'}, None, [Mark(box=[1, 2, 3, 4], score=0.5), Candidate(box=[1, 2, 3, 4], score=0.5, "
        "label='level 4', centroid=[2.0, 3.0], diameter_mm=4.1, perimeter_mm=12.9, mean_hu=-20, eccentricity=0.3), "
        "Nodule(at=[1.0, 2.0, 3.0], status='not_assessed', reason=Reason(code='no_nodule', message=\"It's clear.\"), "
        "centre_mm=None, diameter_mm=None, volume_mm3=None, mean_hu=None, score=None, flagged=None)])"
    )


@pytest.mark.parametrize("name", CASES)
def test_a_classifiers_bundle_gives_its_answer(name):
    expected = json.loads(Path("answers.json").read_text())[name]
    assert lungsdk.load(f"bundles/{name}").predict(CASES[name]).classes == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("name", ["clinical", "radiomics"])
def test_a_run_compiles_to_the_same_answer_and_is_left_as_it_was(name):
    before = {path: path.read_bytes() for path in Path("runs").rglob("*.*")}
    bundle = compile_run(f"runs/{name}", "new", targets=["onnx-fp32"], against=f"bundles/{name}")
    expected = json.loads(Path("answers.json").read_text())[name]
    assert lungsdk.load(bundle.path).predict(CASES[name]).classes == pytest.approx(expected, abs=2e-4)
    assert " 0 of " in bundle.report
    assert before == {path: path.read_bytes() for path in Path("runs").rglob("*.*")}


def test_the_same_inputs_get_the_same_ids_uids_names_and_results(cli, in_its_first_folder):
    for command in (FILMS, SERIES):
        cli(*command, "--out", "again", "--runtime", "onnxruntime")
    overwritten = case_ids("results") - case_ids("again")
    assert (len(case_ids("again")), len(overwritten)) == (5, 1)
    assert uids("again") == {key: value for key, value in uids("results").items() if key[0] != "DRAWN-4"}
    for new, old in zip(results("again"), results("results"), strict=True):
        old["files"] = [file.replace("results", "again") for file in old["files"]]
        assert_holds(new, old)


def test_a_results_folder_opens_whole_and_nothing_is_redone(cli, in_its_first_folder):
    stored, ids = results("results"), case_ids("results")
    written = {path: path.stat().st_mtime_ns for path in Path("results").glob("[!.]*-*")}
    for export in ("index.html", "results.jsonl"):
        Path("results", export).unlink()
    assert cli(*FILMS, "--out", "results")[0] == 1
    (returned,) = (each for each in results("results") if each["input"] == "films/4.dcm" and each["flagged"])
    assert_holds([each for each in results("results") if each != returned], stored)
    assert written == {path: path.stat().st_mtime_ns for path in Path("results").glob("[!.]*-*")}
    assert case_ids("results") == ids
    assert all(each in Path("results/index.html").read_text() for each in ids)


def test_a_node_sends_what_waited_and_nothing_that_was_delivered():
    stored, waiting, ids = [], uids("node"), case_ids("node")
    pacs = AE()
    pacs.supported_contexts = AllStoragePresentationContexts
    handlers = [(evt.EVT_C_STORE, lambda event: stored.append(event.dataset) or 0)]
    port = pacs.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers).server_address[1]
    listen = [sys.executable, "-m", "lungsdk", "listen", "--model", "bundles/film", "--out", "node", "--port", "0"]
    node = subprocess.Popen([*listen, "--pacs", f"PACS@127.0.0.1:{port}"], stderr=subprocess.PIPE, text=True)
    try:
        own_port = int(next(line for line in node.stderr if "listens on" in line).split()[-1])
        films, console = [pydicom.dcmread(f"films/{number}.dcm") for number in (1, 2)], AE()
        console.add_requested_context(films[0].SOPClassUID, films[0].file_meta.TransferSyntaxUID)
        association = console.associate("127.0.0.1", own_port)
        assert [association.send_c_store(film).Status for film in films] == [0, 0]
        association.release()
        wait_until(lambda: idle(Path("node")))
    finally:
        node.terminate()
        node.communicate()
        pacs.shutdown()
    assert sorted(each.PatientID for each in stored) == ["DRAWN-1", "DRAWN-1", "DRAWN-3", "DRAWN-3"]
    for each in stored:
        assert each.PatientID == "DRAWN-3" or each.SOPInstanceUID == waiting[each.PatientID, each.Modality][1]
    assert (len(case_ids("node")), ids < case_ids("node")) == (3, True)
