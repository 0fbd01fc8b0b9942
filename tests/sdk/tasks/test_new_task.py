"""A task is one folder and one registration, and then every interface serves it."""

import csv
import json

import highdicom
import pydicom
import pytest

import lungsdk
from lungsdk.tasks import TASKS
from support.brightest import Brightest
from support.common import edit_manifest
from support.node import running_node, wait_until


@pytest.fixture
def bundle(release, monkeypatch):
    monkeypatch.setitem(TASKS, Brightest.name, Brightest)
    edit_manifest(release / "bundles/film", lambda manifest: manifest.update(task=Brightest.name))
    return release / "bundles/film"


def test_through_load(bundle, release):
    before = set(release.rglob("*"))
    result = lungsdk.load(bundle).predict(release / "films/1.dcm")
    assert (result.flagged, result.findings[0].kind) == (True, "spot")
    assert set(release.rglob("*")) == before


def test_through_infer_into_a_folder(bundle, release, cli):
    out = release / "out"
    runs = [cli("infer", release / "films", "--model", bundle, "--out", out) for _ in range(2)]
    assert runs[0][:2] == runs[1][:2]  # the second is from the store
    assert (runs[0][0], runs[0][1].count("a bright spot at")) == (1, 3)
    first, *_ = csv.DictReader((out / "results.csv").read_text("utf-8-sig").splitlines())
    assert list(json.loads(first["findings"])[0]) == ["corners", "score"]
    assert len(list(out.glob("*.marked.png"))) == 3
    assert sum('<g class="mark"' in page.read_text() for page in out.glob("cases/*.html")) == 3


def test_through_the_node(bundle, release):
    model, film = lungsdk.load(bundle), pydicom.dcmread(release / "films/1.dcm")
    with running_node(bundle, release / "cases") as site:
        assert site.send(film) == [0]
        wait_until(site.idle)
    (report,) = (each for each in site.stored if each.Modality == "SR")
    (group,) = highdicom.sr.ComprehensiveSR.from_dataset(report).content.get_planar_roi_measurement_groups()
    assert group.roi.value[[0, 2]].ravel().tolist() == model.predict(film).findings[0].corners
