"""HTTP against `predict`, and the served worklist as its store grows. Each server is the command, as users run it."""

import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import pydicom

from lungsdk import Model
from lungsdk.cli import demo_film
from lungsdk.clinic.store import CaseStore
from support.made_up import fill
from support.node import LOOPBACK, send
from support.web import Caller, free_port
from timing import Bench, Rivals

CLIENTS = 8
SEARCHES = {"A search for a common name": "garcia", "A search for an id": "P-000123"}


def measure(bench: Bench, model: Model, films: dict[str, Path], sizes: list[int]) -> None:
    with _running(model, "serve", "--out", bench.folder / "http", "--port", 0) as call:
        for name, path in films.items():
            _assess(bench, model, call, name, path)
    for size in sizes:
        with closing(CaseStore(bench.folder / f"{size}-cases")) as store:
            fill(store, size)
    with ExitStack() as held:
        servers = {
            size: held.enter_context(_running(model, "serve", "--out", bench.folder / f"{size}-cases", "--port", 0))
            for size in sizes
        }
        _pages(bench, {f"{size:,} cases": call for size, call in servers.items()})
    with _busy_node(model, bench.folder / f"{sizes[-1]}-cases") as call:
        _pages(bench, {f"{sizes[-1]:,} cases, from a busy node": call})


@contextmanager
def _running(model: Model, *arguments: object) -> Iterator[Caller]:
    command = [sys.executable, "-m", "lungsdk", *map(str, arguments), "--model", str(model.path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            yield Caller.of(server.stdout.readline().removeprefix("Open "))
        finally:
            server.kill()


def _assess(bench: Bench, model: Model, call: Caller, name: str, path: Path) -> None:
    data = path.read_bytes()

    def post(connection: HTTPConnection) -> None:
        connection.request("POST", "/v1/assess", data, call.headers)
        assert b'"status": "ok"' in connection.getresponse().read()

    def post_for(seconds: float) -> int:
        end, count = time.perf_counter() + seconds, 0
        with closing(call.connect()) as connection:
            while time.perf_counter() < end:
                post(connection)
                count += 1
        return count

    with closing(call.connect()) as connection:
        rivals: Rivals = {"predict": partial(model.predict, path), "POST /v1/assess": partial(post, connection)}
        bench.race("HTTP, on loopback", name, rivals, weight=2)
    with ThreadPoolExecutor(CLIENTS) as clients:
        start = time.perf_counter()
        rate = sum(clients.map(post_for, [3 * bench.seconds] * CLIENTS)) / (time.perf_counter() - start)
    bench.record("HTTP, on loopback", name, f"{CLIENTS} clients", **{"per second": rate})


def _pages(bench: Bench, servers: dict[str, Caller]) -> None:
    bench.race("The served worklist", "The list", {name: partial(call, "/") for name, call in servers.items()}, 2)
    for title, text in SEARCHES.items():
        rivals = {name: partial(call, "/rows", form={"search": text}) for name, call in servers.items()}
        bench.race("The served worklist", title, rivals, 2)


@contextmanager
def _busy_node(model: Model, folder: Path) -> Iterator[Caller]:
    """A console sends it films without a pause."""
    port, done, film = free_port(), threading.Event(), pydicom.dcmread(demo_film())

    def keep_sending() -> None:
        while not done.is_set():
            film.SOPInstanceUID = pydicom.uid.generate_uid()
            send((LOOPBACK, port), film)

    with (
        _running(model, "listen", "--out", folder, "--port", port, "--web-port", 0) as call,
        ThreadPoolExecutor() as pool,
    ):
        console = pool.submit(keep_sending)
        try:
            yield call
        finally:
            done.set()
            console.result()
