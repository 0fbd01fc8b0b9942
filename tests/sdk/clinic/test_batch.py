"""A folder of films into a worklist."""

import csv
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lungsdk.clinic.results_folder import ResultsFolder
from lungsdk.evaluation.threshold import choose, parse_share
from support.dicoms import dicom, save
from support.phantoms import drawn_film

HOSTILE = '<img src=x onerror="document.title=1"></script>'


@pytest.fixture
def films(chest, tmp_path):
    """Two flagged films of one name, the top of a chest and a damaged file."""
    folder = tmp_path / "films"
    save(dicom(chest, PatientName=HOSTILE, PatientID="=1+1"), folder / "a/film.dcm")
    person = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Zoë", "PatientBirthDate": "19600102"}
    save(dicom(chest[:, ::-1], PatientID="P-77", **person), folder / "b/film.dcm")
    save(dicom(chest[:300].copy()), folder / "#1 100%.dcm")
    (folder / "damaged.dcm").write_bytes(b"")
    return folder


def results(out):
    return [json.loads(line) for line in (out / "results.jsonl").read_text().splitlines()]


def test_a_batch_writes_its_tables_pictures_and_pages(cli, films, tmp_path):
    out, before = tmp_path / "out", {path: path.read_bytes() for path in films.rglob("*.dcm")}
    status, printed, err = cli("infer", films, "--out", out, "--format", "jsonl")
    assert (status, "4 of 4" in err, "Müller" in err + printed) == (1, True, False)
    assert results(out) == sorted(map(json.loads, printed.splitlines()), key=lambda each: each["input"])
    rows = list(csv.DictReader((out / "results.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["patient_name"], row["patient_id"]) for row in rows[1:3]] == [
        (HOSTILE, "'=1+1"),
        ("Müller Zoë", "P-77"),
    ]
    assert (len(list(out.glob("*.marked.png"))), len(list(out.glob("cases/*.html")))) == (2, 4)
    assert before == {path: path.read_bytes() for path in films.rglob("*") if path.is_file()}
    assert os.name != "posix" or not any(path.stat().st_mode & 0o077 for path in (out, *out.rglob("*")))


def test_a_rerun_redoes_only_what_changed(cli, films, chest):
    (films / "damaged.dcm").unlink()
    out = films / "results"  # among the inputs, whose next run must not take it for films

    def pages():
        return {(page, page.stat().st_mtime_ns) for page in out.glob("cases/*")}

    def redone(*options):
        before, printed = pages(), cli("infer", films, "--out", out, "--format", "jsonl", *options)[1]
        return printed, len(pages() - before)

    printed, count = redone()
    assert (count, redone()) == (3, (printed, 0))
    os.utime(films / "a/film.dcm", (0, 0))
    assert redone()[1] == 0
    next(out.glob("*.marked.png")).unlink()
    assert redone()[1] == 1
    assert [redone(*options)[1] for options in (["--dicom"], ["--dicom"], [], ["--threshold", "0.5"])] == [3, 0, 0, 3]
    assert (len(results(out)), len(pages())) == (3, 6)


def test_files_that_are_not_ours_are_not_replaced(cli, films, tmp_path):
    (tmp_path / "results.csv").write_text("the clinic's own")
    assert "would replace" in cli("infer", films, "--out", tmp_path)[2]
    cli("infer", films, "--out", tmp_path / "out")
    with sqlite3.connect(tmp_path / "out/.cases.sqlite") as book:
        book.execute("PRAGMA user_version = 99")
    assert "Upgrade" in cli("infer", films, "--out", tmp_path / "out")[2]


def linked_films(film, folder, count):
    folder.mkdir()
    first = save(film, folder / "0.dcm")
    for number in range(1, count):
        os.link(first, folder / f"{number}.dcm")
    return [sys.executable, "-m", "lungsdk", "infer", folder, "--out", folder.with_name("out")]


@pytest.mark.slow
def test_a_killed_batch_resumes(chest, tmp_path):
    command, rng = linked_films(dicom(chest[::2, ::2].copy()), tmp_path / "films", 200), np.random.default_rng(0)
    for _ in range(4):
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as batch:
            batch.stdout.readline()
            time.sleep(rng.uniform(0.1, 0.6))
            batch.send_signal(signal.SIGKILL)
    with sqlite3.connect(tmp_path / "out/.cases.sqlite") as book:
        done = set(book.execute("SELECT id, time FROM cases"))
        subprocess.run(command, check=True, capture_output=True)
        assert set() < done < set(book.execute("SELECT id, time FROM cases"))
    assert len({each["input"] for each in results(tmp_path / "out")}) == len(results(tmp_path / "out")) == 200
    assert all(Image.open(each["files"][0]).load() for each in results(tmp_path / "out"))


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.mark.slow
def test_the_worklist_in_a_browser(cli, films, tmp_path, page):
    shutil.copy(films / "a/film.dcm", films / "<b onclick=x>.dcm")
    cli("infer", films, "--out", tmp_path / "out")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "out/index.html").as_uri())
    assert page.locator("section").evaluate_all("all => all.map(each => each.querySelectorAll('a').length)") == [
        3,
        2,
        0,
    ]
    assert (page.title(), page.locator("img, b").count(), page.get_by_text(HOSTILE).count()) == ("Worklist", 0, 2)
    page.get_by_role("searchbox").fill("nobody")
    assert page.get_by_text("No case matches").is_visible()
    page.get_by_role("searchbox").fill("zoe 1960")
    page.locator("a.row:visible").click()
    assert page.get_by_role("heading").inner_text() == "Müller Zoë"
    assert page.locator(".mark").first.is_visible()
    page.get_by_label("Show the marks").uncheck()
    assert (page.locator(".mark:visible").count(), page.locator("img").evaluate("img => img.naturalWidth")) == (0, 801)
    assert page.pdf().count(b"/Type /Page\n") == 1
    page.go_back()
    assert (page.get_by_role("searchbox").input_value(), page.locator("a.row:visible").count()) == ("zoe 1960", 1)
    assert all(url.startswith(("file:", "data:")) for url in requests)


@pytest.mark.slow
@pytest.mark.long
def test_10000_films_in_flat_memory(release, tmp_path, page):
    command, resident = linked_films(drawn_film(release, 1), tmp_path / "many", 10_000), []
    with subprocess.Popen([*command, "--model", release / "bundles/film"], stdout=subprocess.PIPE, text=True) as batch:
        for number, _ in enumerate(line for line in batch.stdout if not line.startswith(" ")):
            if number % 1000 == 500:
                workers = Path(f"/proc/{batch.pid}/task/{batch.pid}/children").read_text().split()
                status = "".join(Path(f"/proc/{each}/status").read_text() for each in (batch.pid, *workers))
                resident.append(sum(map(int, re.findall(r"VmHWM:\s+(\d+)", status))) / 1000)
    print(resident)
    assert (batch.returncode, len(results(tmp_path / "out"))) == (0, 10_000)
    assert resident[-1] < min(500, resident[1] + 25)
    page.goto((tmp_path / "out/index.html").as_uri())
    page.get_by_role("searchbox").fill("/9876.dcm")
    assert page.locator("a.row:not([hidden])").count() == 1


@pytest.mark.parametrize("seed", range(10))
def test_a_sites_threshold_just_reaches_what_is_wanted(seed):
    rng = np.random.default_rng(seed)
    positive, scores, wanted = np.arange(60) < 20, rng.uniform(0, 0.99, 60).round(2), rng.choice([0.5, 0.85, 0.9, 1])
    high, low = (choose(positive, scores, np.ones(60), measure, wanted) for measure in ("sensitivity", "specificity"))
    assert high.sensitivity.value >= wanted > (scores[positive] > high.threshold).mean()
    assert low.specificity.value >= wanted > (scores[~positive] < low.threshold - 1.5e-4).mean()


def test_evaluate_gives_a_threshold_from_class_folders(cli, chest, tmp_path):
    for number, label in enumerate(["nodule"] * 20 + ["no nodule"] * 2):
        save(dicom(chest[number::2, ::2].copy(), PatientID=str(number)), tmp_path / label / f"{number}.dcm")
    (chosen,) = json.loads(cli("evaluate", "--data", tmp_path, "--sensitivity", "90%", "--format", "json")[1])[
        "thresholds"
    ]
    assert cli("infer", tmp_path / "nodule", "--threshold", chosen["threshold"])[1].count("FLAGGED") == 18
    assert chosen["sensitivity"]["low"] < chosen["sensitivity"]["value"] == 0.9
    status, printed, err = cli("evaluate", "--data", tmp_path, "--specificity", "90%")
    assert (status, printed) == (2, "")
    assert "at least 20 assessed cases without the finding, and there are 2" in err
    assert {parse_share(text) for text in ("0.9", "0,9", "90", "90 %")} == {0.9}


def test_a_table_that_cannot_be_replaced_stops_no_film(cli, films, tmp_path, monkeypatch):
    monkeypatch.setattr(ResultsFolder, "export_is_due", True)
    (tmp_path / "out/results.csv").mkdir(parents=True)
    status, printed, err = cli("infer", films, "--out", tmp_path / "out")
    assert (status, printed.count("FLAGGED"), "Cannot write results.csv" in err) == (2, 2, True)
    assert "Müller" in (tmp_path / "out/index.html").read_text()
