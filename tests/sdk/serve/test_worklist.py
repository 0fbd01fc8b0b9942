"""The list's order, its search, and what a read does to it."""

import csv
import io
import random
import re
import zipfile
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from lungsdk.clinic.inbox import Inbox
from lungsdk.clinic.retention import Retention
from lungsdk.clinic.sampling import weights_of
from lungsdk.clinic.store import CaseStore
from lungsdk.clinic.store.reads import Read
from lungsdk.clinic.store.worklist import Filter, State
from lungsdk.evaluation.metrics import proportion
from support.made_up import fill, made_up_case
from support.node import running_node, wait_until
from support.phantoms import drawn_film
from support.web import served


@pytest.fixture
def store(tmp_path):
    with closing(CaseStore(tmp_path)) as store:
        yield store


def read_as(store, case, finding):
    store.reads.add(case, Read(finding, False, "", "Ann", 0))


def listed(store, day=None):
    return [entry for state in Filter().states for entry in store.worklist.entries(state, day, 10**6)]


@pytest.mark.parametrize(
    ("held", "typed"),
    [
        ("García José", ["jose", "JOSÉ garc", "Garcia^Jose", "garcia, j", "arci"]),
        ("Wałęsa Søren", ["walesa soren"]),
        ("O'Brien Jean-Luc", ["obrien", "O\u2019Brien", "jean luc"]),
        ("Strauß Li", ["strauss", "li"]),
        ("王小明", ["王", "小明"]),
        ("Иванов Пётр", ["иванов петр"]),
    ],
)
def test_a_name_is_found_as_people_type_it(store, held, typed):
    store.put(made_up_case(1, patient_name=held, patient_id="XY-77", accession="AC/4711", birth_date="1960-01-02"))
    store.put(made_up_case(2, patient_name="Julius Caesar"))
    for text in (*typed, "xy77", "77", "4711", "1960-01-02", "19600102"):
        assert [entry.case.patient["patient_name"] for entry in store.worklist.search(text, Filter(), 9)] == [held], (
            text
        )
    for text in ('" OR 1', "%", "caesar 4711", "NEAR(a b)", "\0", "*"):
        assert not store.worklist.search(text, Filter(), 9), text


@pytest.mark.parametrize("seed", range(5))
def test_after_any_changes_the_list_holds_each_current_case_once_and_in_order(store, seed):
    rng = random.Random(seed)
    fill(store, 40, a_day=15)
    with store.transaction():
        for number in range(100, 160):
            case = rng.choice(list(store.current()))
            match rng.choice(["read", "supersede", "again", "delete"]):
                case "read":
                    read_as(store, case, "unsure")
                case "supersede":
                    store.put(replace(case, superseded=True))
                    store.put(replace(made_up_case(number, rng.choice(["flagged", "not flagged"])), film=case.film))
                case "again":
                    store.put(case)
                case "delete":
                    store.remove(case)
    entries = listed(store)
    ids = [entry.case.id for entry in entries]
    assert sorted(ids) == sorted(case.id for case in store.current())
    assert [entry[1:] for entry in entries] == sorted((entry[1:] for entry in entries), reverse=True)
    assert store.worklist.counts(None) == {
        state: [each.state for each in entries].count(state) for state in Filter().states
    }
    assert sum(tally.films for tally in store.worklist.tallies("")) == 40
    assert sorted(entry.case.id for entry in store.worklist.search("p", Filter(), 99)) == sorted(ids)
    for day in (None, entries[0].day):
        shown = [entry.case for entry in listed(store, day)]
        following = [store.worklist.neighbour(case, Filter(day=day), following=True) for case in shown]
        before = [store.worklist.neighbour(case, Filter(day=day), following=False) for case in shown]
        assert (following, before) == (
            [each.id for each in shown[1:]] + [None],
            [None] + [each.id for each in shown[:-1]],
        )


def test_a_read_stops_counting_once_the_film_is_newly_flagged_or_another_patients(store):
    case = made_up_case(1)

    def state_after(number, verdict, **details):
        nonlocal case
        store.put(replace(case, superseded=True))
        store.put(case := replace(made_up_case(number, verdict), film=case.film, patient=case.patient | details))
        return listed(store)[0].state

    store.put(case)
    read_as(store, case, "no nodule")
    assert [state_after(2, "not flagged"), state_after(3, "flagged")] == [State.READ, State.FLAGGED]
    read_as(store, case, "nodule")
    assert [state_after(4, "flagged"), state_after(5, "flagged", patient_id="other")] == [State.READ, State.FLAGGED]
    assert [read.finding for read in store.reads.of(case)] == ["nodule", "no nodule"]


def test_strangers_who_share_an_id_are_not_one_patient(store):
    people = [("7", "1960-01-02"), ("7", "1960-01-02"), ("7", "1971-03-04"), ("", "1960-01-02"), ("", "1960-01-02")]
    cases = [made_up_case(number, patient_id=own, birth_date=born) for number, (own, born) in enumerate(people)]
    for case in cases:
        store.put(case)
    assert [len(store.worklist.of_same_patient(case)) for case in cases] == [1, 1, 0, 0, 0]


def test_a_query_takes_no_more_steps_in_a_large_store(tmp_path):
    def steps(count):
        with closing(CaseStore(tmp_path / str(count))) as store:
            fill(store, count, a_day=count // 2)
            counted, case = [], made_up_case(count - 100, "flagged")
            store._database._connection.set_progress_handler(lambda: counted.append(1), 100)
            for state in Filter().states:
                store.worklist.entries(state, None, 5)
            for text in ("garcia", "p-000123", "nobody"):
                store.worklist.search(text, Filter(), 5)
            store.worklist.counts(None)
            store.worklist.neighbour(case, Filter(), following=True)
            store.worklist.of_same_patient(case)
            store.is_under_another_patient(case)
            store.to_check_in_pacs()
            return len(counted)

    assert steps(6000) < 2 * steps(300)


def test_weights_give_the_true_sensitivity_where_reads_alone_flatter_it(store):
    fill(store, 4000)
    rng = random.Random(0)
    truth = {case.id: rng.random() < (0.5 if case.result["flagged"] else 0.1) for case in store.current()}
    with store.transaction():
        for case, state, _ in listed(store):
            # Readers also open films of patients whom they suspect.
            if state in (State.FLAGGED, State.SAMPLE) or (truth[case.id] and rng.random() < 0.1):
                read_as(store, case, "nodule" if truth[case.id] else "no nodule")
    cases, _, positive = map(list, zip(*store.reads.labelled(), strict=True))
    flagged, weights = (
        np.array([case.result["flagged"] for case in cases]),
        weights_of(cases, store.worklist.tallies("")),
    )
    true = np.mean([case.result["flagged"] for case in store.current() if truth[case.id] and case.score])
    weighted = proportion(flagged[positive], weights[positive])
    assert weighted.low < true < weighted.high < flagged[positive].mean() - 0.2
    assert weights_of([case for case in cases if case.result["flagged"]], store.worklist.tallies("")) is None


def test_reads_export_as_a_data_set(site, film, cli, release, tmp_path):
    paths = [film(number, flagged=number <= 14) for number in range(1, 71)]
    cases = site.assess(*paths)
    for case in cases:
        read_as(site.store, case, "unsure")
        read_as(site.store, case, "nodule" if case.result["flagged"] else "no nodule")
    read_as(site.store, cases[0], "unsure")
    paths[1].write_bytes(paths[2].read_bytes())
    zipfile.ZipFile(io.BytesIO(site.call("/reads.zip").data)).extractall(tmp_path / "reads")
    rows = list(csv.DictReader((tmp_path / "reads/manifest.csv").read_text().splitlines()))
    exported = {(tmp_path / "reads" / row["file"]).read_bytes(): row["label"] for row in rows}
    assert exported == {path.read_bytes(): str(int(number < 14)) for number, path in enumerate(paths) if number > 1}
    assert sum(float(row["stands_for"]) for row in rows) == pytest.approx(70, abs=0.01)
    assert cases[1].id in (tmp_path / "reads/left-out.txt").read_text()
    status, said, _ = cli("evaluate", "--data", tmp_path / "reads", "--model", release / "bundles/film")
    assert (status, bool(re.search(r"sensitivity +1.000", said))) == (0, True)


def test_a_file_that_now_holds_another_patient_is_never_shown(site, film):
    (case,) = site.assess(path := film(1))
    own = np.asarray(Image.open(io.BytesIO(site.call(f"/cases/{case.id}/views/0").data)).convert("L"))
    path.write_bytes(film(2, flagged=False).read_bytes())
    shown = Image.open(io.BytesIO(site.call(f"/cases/{case.id}/film").data))
    x0, y0, x1, y1 = case.result["findings"][0]["box"]
    assert (shown.format, "stored copy" in site.call(f"/cases/{case.id}").text) == ("JPEG", True)
    assert np.asarray(shown)[y0:y1, x0:x1].mean() == pytest.approx(own[y0:y1, x0:x1].mean(), abs=3)


@pytest.mark.parametrize(
    "form", [{"name": "Ann"}, {"finding": "nodule"}, {"finding": "nodule", "name": "Ann", "note": "x" * 2001}]
)
def test_a_read_that_is_not_whole_is_refused(site, form):
    site.store.put(case := made_up_case(1))
    assert (site.call(f"/cases/{case.id}/reads", form=form).status, site.store.reads.of(case)) == (400, [])


@pytest.mark.parametrize("folder", ["results", "node"])
def test_each_case_of_release_0_4_is_listed_and_opens(release, film_worker, folder):
    with served(release / folder, film_worker) as site:
        cases, page = list(site.store.current()), site.call("/").text
        assert sorted(re.findall(r'href="/cases/(\w+)"', page)) == sorted(case.id for case in cases)
        for case in cases:
            assert re.search(r'id="pane"', site.call(f"/cases/{case.id}").text), case.result["input"]


def test_retention_spares_a_film_that_was_read_and_forgets_the_others_name(release):
    with running_node(release / "bundles/film", release / "cases") as node:
        node.send(drawn_film(release, 1), drawn_film(release, 2, PatientName="Forgotten"))
        wait_until(node.idle)
    with closing(CaseStore(node.folder)) as store:
        read_as(store, next(case for case in store.current() if case.patient["patient_id"] == "P1"), "nodule")
        assert Retention(store, Inbox(store), keep_days=1e-9).apply()
        assert [entry.case.patient["patient_id"] for entry in listed(store)] == ["P1"]
        assert sum(tally.films for tally in store.worklist.tallies("")) == 2
    assert b"orgot" not in (node.folder / ".cases.sqlite").read_bytes()
