"""A DICOM node that assesses the films it is sent. Each step is on disk before the next begins."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from lungsdk.clinic.receiving import received_file
from lungsdk.clinic.results_folder import ResultsFolder
from lungsdk.clinic.sending import Sender
from lungsdk.clinic.store import RECEIVED
from lungsdk.core.errors import LungSDKError, Refusal
from lungsdk.core.files import DICOM_SUFFIX

MOST_TRIES = 5  # a film that stops the process this often is set aside, or it would block all behind it
PAUSE_SECONDS = 1
RETENTION_CHECK_SECONDS = 3600

log = logging.getLogger("lungsdk")


class Node:
    def __init__(self, results: ResultsFolder, sender: Sender | None, keep_days: float | None) -> None:
        self._results, self._store, self._sender, self._keep_days = results, results.store, sender, keep_days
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
        if not (arrival := self._store.next_arrival()):
            return self._apply_retention()
        name, tries = arrival.name, arrival.tries
        path = str(received_file(self._store, name))
        self._store.set_tries(arrival, tries + 1)
        try:
            if tries < MOST_TRIES:
                result = self._results.assess(path, RECEIVED + name)
            else:
                refusal = Refusal("corrupt_file", "Assessing this film failed again and again")
                result = self._results.record(self._results.model.task.refused(path, refusal), RECEIVED + name)
        except (LungSDKError, OSError):  # the disk's fault, not the film's
            self._store.set_tries(arrival, tries)
            raise
        for file in result.files if self._sender else []:
            if file.endswith(DICOM_SUFFIX):
                self._store.add_delivery(Path(file).name, time.time())
        self._store.remove_arrival(arrival)
        log.info("Case %s is done", name[:8])
        self._assessed.set()
        return True

    def _apply_retention(self) -> bool:
        """A case whose results have not reached the PACS is kept, however old."""
        if self._keep_days is None or time.monotonic() < self._retention_due:
            return False
        self._retention_due = time.monotonic() + RETENTION_CHECK_SECONDS
        unsent = self._store.undelivered()
        oldest = time.time() - self._keep_days * 86400
        for case in self._store.received_before(oldest):
            film, current = received_file(self._store, case.key.removeprefix(RECEIVED)), self._store.current(case.key)
            is_resent = film.exists() and film.stat().st_mtime > oldest
            if unsent.isdisjoint(case.files) and not is_resent:
                self._results.forget(case, None if current == case else current)
                film.unlink(missing_ok=True)
                for file in case.files:
                    self._store.remove_delivery(file)
                self._store.put(without=case)
        return True

    def _publish(self) -> bool:
        if self._changed and self._results.export_is_due:
            self._changed = False
            self._store.note(problem=" ".join(list(self._problems.values())))
            self._results.export()
        elif problem := self._problems.get(self._publish):
            self._changed = True
            raise LungSDKError(problem)  # it stands until an export works
        return False
