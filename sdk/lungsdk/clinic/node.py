"""`lungsdk listen`: a DICOM node that assesses the films it is sent. Each step is on disk before the next begins."""

import argparse
import logging
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lungsdk.cli import engine_options
from lungsdk.clinic.desk import Desk
from lungsdk.clinic.receiving import Caller, Receiver, check_exposure, received_file
from lungsdk.clinic.sending import Pacs, Sender
from lungsdk.cxr import CxrModel
from lungsdk.errors import LungSDKError, Refusal
from lungsdk.infer import load_model
from lungsdk.inputs import DICOM_SUFFIX

KEY = "node:"
MOST_TRIES = 5  # a film that stops the process this often is set aside, or it would block all behind it
PAUSE_SECONDS = 1
RETENTION_CHECK_SECONDS = 3600

log = logging.getLogger("lungsdk")


class Node:
    def __init__(self, desk: Desk, sender: Sender | None, keep_days: float | None) -> None:
        self._desk, self._book, self._sender, self._keep_days = desk, desk.book, sender, keep_days
        self.stopping, self.arrived, self._assessed = threading.Event(), threading.Event(), threading.Event()
        self._changed, self._retention_due = True, 0.0
        self._problems: dict[object, str] = {}

    def run(self) -> None:
        """Until `stopping` is set."""
        jobs = [(self._assess_next, self.arrived), *([(self._sender.send_due, self._assessed)] if self._sender else [])]
        threads = [threading.Thread(target=self._repeat, args=job) for job in jobs]
        for thread in threads:
            thread.start()
        try:
            self._repeat(self._publish, self.stopping)
        finally:
            self.stopping.set()
            for thread in threads:
                thread.join()

    def _repeat(self, job: Callable[[], bool], wake: threading.Event) -> None:
        """`job` says whether it did something. A full disk or a locked file is waited out."""
        while not self.stopping.is_set():
            try:
                did_something = job()
                problem = ""
            except Exception as error:
                # Only our own messages are known to hold nothing of a patient's.
                problem = (
                    str(error) if isinstance(error, LungSDKError | OSError) else f"A fault: {type(error).__name__}."
                )
                did_something = False
            if problem and problem != self._problems.get(job):
                log.error("%s Will retry.", problem)
            if did_something or problem != self._problems.get(job, ""):
                self._problems[job], self._changed = problem, True
            if did_something:
                continue
            if wake.wait(PAUSE_SECONDS) and wake is not self.stopping:
                wake.clear()

    def _assess_next(self) -> bool:
        waiting = self._book.run("SELECT * FROM arrivals ORDER BY tries > 1, number LIMIT 1")
        if not waiting:
            return self._apply_retention()
        ((number, name, tries),) = waiting
        path = str(received_file(self._book, name))
        self._book.run("UPDATE arrivals SET tries = ? WHERE number = ?", tries + 1, number)
        try:
            if tries < MOST_TRIES:
                result = self._desk.assess(path, KEY + name)
            else:
                refusal = Refusal("corrupt_file", "Assessing this film failed again and again")
                result = self._desk.record(self._desk.model.refused(path, refusal), KEY + name)
        except (LungSDKError, OSError):  # the disk's fault, not the film's
            self._book.run("UPDATE arrivals SET tries = ? WHERE number = ?", tries, number)
            raise
        for file in result.files if self._sender else []:
            if file.endswith(DICOM_SUFFIX):
                self._book.run("INSERT OR IGNORE INTO deliveries VALUES (?, ?)", Path(file).name, time.time())
        self._book.run("DELETE FROM arrivals WHERE number = ?", number)
        log.info("Case %s is done", name[:8])
        self._assessed.set()
        return True

    def _apply_retention(self) -> bool:
        """A case whose results have not reached the PACS is kept, however old."""
        if self._keep_days is None or time.monotonic() < self._retention_due:
            return False
        self._retention_due = time.monotonic() + RETENTION_CHECK_SECONDS
        unsent = {file for (file,) in self._book.run("SELECT file FROM deliveries WHERE due IS NOT NULL")}
        oldest = time.time() - self._keep_days * 86400
        for case in self._book.cases("time < ? AND key LIKE ?", "time", oldest, f"{KEY}%"):
            film, current = received_file(self._book, case.key.removeprefix(KEY)), self._book.current(case.key)
            is_resent = film.exists() and film.stat().st_mtime > oldest
            if unsent.isdisjoint(case.files) and not is_resent:
                self._desk.forget(case, None if current == case else current)
                film.unlink(missing_ok=True)
                for file in case.files:
                    self._book.run("DELETE FROM deliveries WHERE file = ?", file)
                self._book.put(without=case)
        return True

    def _publish(self) -> bool:
        if self._changed and self._desk.export_is_due:
            self._changed = False
            self._book.note(problem=" ".join(list(self._problems.values())))
            self._desk.export()
        elif problem := self._problems.get(self._publish):
            self._changed = True
            raise LungSDKError(problem)  # it stands until an export works
        return False


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    callers, pacs = list(map(Caller.parse, options.allow)), options.pacs and Pacs.parse(options.pacs)
    check_exposure(options.bind, callers)
    if options.keep_days is not None and not options.keep_days > 0:
        raise LungSDKError("--keep-days must be above 0.")
    if not (0 <= options.port < 2**16 and 0 < len(options.ae_title.strip()) <= 16 and options.ae_title.isascii()):
        raise LungSDKError("--port is 65535 at most, and --ae-title has 1 to 16 plain characters.")
    model = load_model(options)
    if not isinstance(model, CxrModel):
        raise LungSDKError("The node assesses chest films, so it needs a model such as cxr-nodule.")
    handler = logging.StreamHandler()  # for our logger alone, since the DICOM libraries' logs quote patients
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    with Desk(model, options.out, dicom=True) as desk:
        node = Node(desk, Sender(desk.book, options.ae_title, pacs) if pacs else None, options.keep_days)
        desk.book.note(pacs=pacs and str(pacs), sending_problem="")
        with suppress(LungSDKError):  # once the node runs, it says why and tries again
            desk.export()
        server = Receiver(desk.book, callers, node.arrived).start(options.ae_title, options.bind, options.port)
        try:
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, lambda *_: node.stopping.set())
            log.info("%s", model)
            log.info("%s listens on %s, port %d", options.ae_title, *server.server_address[:2])
            log.info("The worklist is %s", options.out / "index.html")
            node.run()
        finally:
            server.ae.shutdown()
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lungsdk listen", description="Assess the films that are sent by DICOM.", parents=[engine_options()]
    )
    parser.add_argument("--out", type=Path, default=Path("lungsdk-cases"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--pacs", metavar="TITLE@HOST:PORT", help="where to send the results (default: nowhere)")
    parser.add_argument("--bind", default="127.0.0.1", metavar="ADDRESS", help="default: this machine only")
    parser.add_argument("--port", type=int, default=11112, help="default: %(default)s")
    parser.add_argument("--ae-title", default="LUNGSDK", metavar="TITLE", help="default: %(default)s")
    parser.add_argument("--allow", action="append", default=[], metavar="TITLE@IP", help="a caller; repeat it for more")
    parser.add_argument("--keep-days", type=float, metavar="N", help="delete older cases (default: keep all)")
    return parser
