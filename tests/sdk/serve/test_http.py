"""POST /v1/assess."""

import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import nibabel
import numpy as np
import pytest

from lungsdk.core.limits import MAX_UPLOAD_BYTES, MAX_UPLOADS
from lungsdk.serve import uploads
from lungsdk.serve.address import Address
from support.dicoms import ct_slices, save_series
from support.node import wait_until


def inferred(cli, *arguments):
    return json.loads(cli("infer", *arguments, "--format", "jsonl")[1]) | {"input": None}


def begun(site, size):
    """A request whose body has yet to come."""
    connection = site.call.connect()
    connection.request("POST", "/v1/assess", headers=site.call.headers | {"Content-Length": str(size)})
    return closing(connection)


def test_it_gives_what_infer_gives_and_keeps_nothing(site, cli, film, release):
    (release / "cut.dcm").write_bytes(film(1).read_bytes()[:5000])
    before = set(site.folder.iterdir())
    files = [film(1), film(2, flagged=False), film(3, PatientAge="004Y"), release / "cut.dcm"]
    with ThreadPoolExecutor(8) as callers:
        answers = list(callers.map(lambda path: site.call("/v1/assess", path.read_bytes()).json(), files * 4))
    assert [answer["flagged"] for answer in answers] == [True, False, None, None] * 4
    for path, answer in zip(files[::2], answers[:4:2], strict=True):
        assert answer == inferred(cli, path, "--model", release / "bundles/film", "--precision", "fp32")
    wait_until(lambda: set(site.folder.iterdir()) == before, 10)
    assert list(site.store.current()) == []


def test_ct_as_a_zip_and_as_nifti(site, ct_model, tmp_path):
    def hu_at(points):
        return -850 + 870 * (((points - (30, 35, 20)) ** 2).sum(-1) < 7**2)

    series = save_series(ct_slices(hu_at, [(0, 0, z) for z in range(0, 40, 2)]), tmp_path / "series")
    shutil.make_archive(tmp_path / "series", "zip", series)
    voxels = hu_at(np.moveaxis(np.indices((64, 64, 40)), 0, -1)).astype(np.int16)
    nibabel.save(nibabel.Nifti1Image(voxels, np.diag([-1, -1, 1, 1])), tmp_path / "scan.nii.gz")
    for path in (tmp_path / "series.zip", tmp_path / "scan.nii.gz"):
        answer = site.call("/v1/assess?model=ct-nodule&at=30,35,20", path.read_bytes()).json()
        assert answer["findings"] == ct_model.predict(path, at=[(30, 35, 20)]).to_dict()["findings"]
        assert answer["findings"][0]["diameter_mm"] == pytest.approx(14, abs=2)
    assert "at a point" in site.call("/v1/assess?model=ct-nodule", b"x").json()["error"]


@pytest.mark.parametrize(
    ("query", "body", "headers", "status", "words"),
    [
        ("?model=../bundles/film", b"x", {}, 404, "cxr-nodule"),
        ("?threshold=0.2", b"x", {}, 400, "only model"),
        ("?at=1,2,3", b"x", {}, 400, "takes no at"),
        ("", b"", {}, 400, "empty"),
        ("", b"x", {"Content_Type": "multipart/form-data; boundary=a"}, 415, "not as a form"),
    ],
)
def test_a_wrong_call_is_told_why(site, query, body, headers, status, words):
    answer = site.call(f"/v1/assess{query}", body, **headers)
    assert (answer.status, words in answer.json()["error"]) == (status, True)


def test_limits_are_answered_before_the_body_comes(site, film, monkeypatch):
    with begun(site, MAX_UPLOAD_BYTES + 1) as connection:
        assert connection.getresponse().status == 413
    with ExitStack() as slow:
        for _ in range(MAX_UPLOADS):
            slow.enter_context(begun(site, 100))
        wait_until(lambda: site.call("/v1/health").json()["in_hand"] == MAX_UPLOADS)
        full = site.call("/v1/assess", film(1).read_bytes())
        assert (full.status, full.headers["Retry-After"], site.call("/").status) == (503, "1", 200)
    wait_until(lambda: not site.call("/v1/health").json()["in_hand"])

    monkeypatch.setattr(uploads, "SILENT_SECONDS", 0.1)
    with begun(site, 100) as connection:
        assert connection.getresponse().status == 408
    monkeypatch.undo()
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", 1000)
    assert site.call("/v1/assess", iter([bytes(600)] * 2)).status == 413
    wait_until(lambda: not list(site.folder.glob(".*.partial*")), 10)


def test_the_description_has_every_key_of_a_result(site, film):
    described, result = site.call("/v1/openapi.json").json(), site.call("/v1/assess", film(1).read_bytes()).json()
    schemas = described["components"]["schemas"]
    assert schemas["Result"]["properties"].keys() == result.keys()
    kinds = [each["$ref"].split("/")[-1] for each in schemas["Result"]["properties"]["findings"]["items"]["anyOf"]]
    assert list(result["findings"][0]) in [list(schemas[kind]["properties"]) for kind in kinds]


def test_an_answer_is_sent_without_waiting_for_an_acknowledgement():
    with Address(0).listen() as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
