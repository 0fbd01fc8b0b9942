"""The other ways in: a new process, the command on a folder, the C library and the DICOM node."""

import os
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pynetdicom import AE

import peers
from engines import grid_of
from films import BARE, TXV
from lungsdk import Model
from lungsdk.api.model import prepare
from lungsdk.api.worker import Worker
from lungsdk.bundle.engine import EngineOptions
from lungsdk.cli import demo_film
from lungsdk.clinic.node import Node
from lungsdk.clinic.receiving import Receiver
from lungsdk.clinic.results_folder import ResultsFolder
from lungsdk_runtimes import CPU_RUNTIMES, is_installed
from support.clib import NativeModel
from timing import Bench

# pydicom imports these whenever they are installed. A plain install has none, so ours is started without them.
PEERS_ONLY = ("gdcm", "openjpeg", "pylibjpeg", "requests", "rle", "tqdm")
OURS = f"import sys; sys.modules.update(dict.fromkeys({PEERS_ONLY})); from lungsdk.cli import main; main()"
THEIRS = "import sys, peers; peers.torchxrayvision()(sys.argv[1])"
# The high-water marks of the process and of its worker. What `wait` reports would include that of the benchmark.
PEAK = """
import resource
own = next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line)
print(own + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def measure(bench: Bench, model: Model, library: Path | None, counts: list[int]) -> None:
    _cold_start(bench, model)
    _command(bench, model, counts)
    if library:
        _c_library(bench, model, library)
    _node(bench, model)


def _run(peaks: list[float], program: str, *arguments: object) -> None:
    command = [sys.executable, "-c", program + PEAK * (sys.platform == "linux"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, check=True, cwd=Path(__file__).parent)
    peaks.append(int(done.stderr.split()[-1]) / 1000 if sys.platform == "linux" else np.nan)


def _cold_start(bench: Bench, model: Model) -> None:
    infer = (OURS, "infer", demo_film(), "--model", model.path.resolve(), "--runtime")
    programs: dict[str, tuple[Any, ...]] = {
        f"lungsdk on {runtime}": (*infer, runtime)
        for runtime in dict.fromkeys([model.runtime, *filter(is_installed, CPU_RUNTIMES)])
    }
    no_cache = f"import os; os.environ['LUNGSDK_CACHE'] = os.devnull; {OURS}"
    programs[f"lungsdk on {model.runtime}, with no engine cache"] = (no_cache, *infer[1:], model.runtime)
    peaks: dict[str, list[float]] = {name: [] for name in (*programs, TXV)}
    rivals = {
        name: partial(_run, peaks[name], *program)
        for name, program in (*programs.items(), (TXV, (THEIRS, demo_film())))
    }
    for name, row in bench.race("A new process, to its first result", "The demo film", rivals).items():
        row["peak MB"] = max(peaks[name])


def _command(bench: Bench, model: Model, counts: list[int]) -> None:
    film = bench.folder / "demo.dcm"
    film.write_bytes(demo_film().read_bytes())
    for count in counts:
        (folder := bench.folder / f"films-{count}").mkdir()
        for number in range(count):
            os.link(film, folder / f"{number}.dcm")
        out = ["--out", bench.folder / f"out-{count}"]
        for name, more in (("Results printed", []), ("With --out", out), ("With --out, again", out)):
            peaks, start = list[float](), time.perf_counter()
            _run(peaks, OURS, "infer", folder, "--model", model.path.resolve(), *more)
            seconds = time.perf_counter() - start
            figures = {"ms": 1000 * seconds, "per second": count / seconds, "peak MB": peaks[0]}
            bench.record("The command, on a folder", f"{count} films", name, **figures)


def _c_library(bench: Bench, model: Model, library: Path) -> None:
    dataset, prepared = pydicom.dcmread(demo_film()), {"film": peers.film_input(demo_film(), grid_of(model))}
    native = NativeModel(library, model.path, runtime=model.runtime, precision=model.precision)
    luts = {"polarity": 1, "window_centre": dataset.WindowCenter, "window_width": dataset.WindowWidth}
    rivals = {
        BARE: partial(model.engine.run, prepared),
        "liblungsdk": partial(native.film, dataset.pixel_array, **luts),
    }
    bench.race("The C library, from pixels to result", "The demo film", rivals, weight=3)


def _node(bench: Bench, model: Model) -> None:
    dataset = pydicom.dcmread(demo_film())
    worker = Worker(prepare(model.path, None), EngineOptions())
    with worker, ResultsFolder(worker, bench.folder / "node", dicom=True) as results:
        node, sender = Node(results, None, None), AE()
        server = Receiver(node.inbox, []).start("LUNGSDK", "127.0.0.1", 0)
        thread = threading.Thread(target=node.run)
        thread.start()
        sender.add_requested_context(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID)
        association = sender.associate(*server.server_address)

        def send() -> None:
            dataset.SOPInstanceUID = pydicom.uid.generate_uid()
            association.send_c_store(dataset)
            while results.store.arrivals_waiting():
                time.sleep(0.005)

        try:
            bench.race("The DICOM node, on loopback", "The demo film", {"Sent, assessed and reported": send}, weight=3)
        finally:
            association.release()
            node.stopping.set()
            thread.join()
            server.ae.shutdown()
