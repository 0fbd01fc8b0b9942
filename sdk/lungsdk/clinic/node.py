"""A DICOM node that assesses the films it is sent. Each step is on disk before the next begins."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from lungsdk.clinic.case import RECEIVED, Case
from lungsdk.clinic.examining import Examined, decoded_hash
from lungsdk.clinic.filing import file_result, recall
from lungsdk.clinic.heartbeat import Heartbeat
from lungsdk.clinic.inbox import Inbox
from lungsdk.clinic.results_folder import ResultsFolder
from lungsdk.clinic.retention import Retention
from lungsdk.clinic.sending import Sender
from lungsdk.core.errors import LungSDKError, Refusal, as_refusal

PAUSE_SECONDS = 1
STOP_SECONDS = 3  # that a stalled PACS or disk may hold up the end

log = logging.getLogger("lungsdk")


class Node:
    def __init__(self, folder: ResultsFolder, sender: Sender | None, keep_days: float | None) -> None:
        self._folder, self._store, self._sender = folder, folder.store, sender
        self.inbox = Inbox(folder.store)
        self.retention = Retention(folder.store, self.inbox, keep_days)
        self.stopping, self._assessed = threading.Event(), threading.Event()
        self._heartbeat, self._changed = Heartbeat(folder.path), True
        self._problems: dict[object, str] = {}

    def run(self) -> None:
        """Until `stopping` is set. A film that is in hand then stays in the queue."""
        jobs: list[tuple[Callable[[], bool], threading.Event]] = [(self.assess_next, self.inbox.arrived)]
        jobs += [(self._sender.send_due, self._assessed)] if self._sender else []
        jobs += [(self._heartbeat.beat, self.stopping)]
        threads = [threading.Thread(target=self._repeat, args=job, daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        try:
            self._repeat(self._publish, self.stopping)
        finally:
            self.stopping.set()
            self._folder.worker.close()
            for thread, (_, wake) in zip(threads, jobs, strict=True):
                wake.set()
                thread.join(STOP_SECONDS)
            self._heartbeat.stop()
            self.retention.uptime.save()

    def assess_next(self) -> bool:
        """Whether there was anything to do."""
        if not (arrival := self._store.next_arrival()):
            return self.retention.apply()
        path, key = str(self.inbox.path(arrival.name)), RECEIVED + arrival.name
        try:
            case = self._file(self._folder.examine_file(path, key), key)
        except (LungSDKError, OSError):  # the disk's fault, and not the film's
            raise
        except Exception as error:  # or this film would block all behind it
            case = self._file(Examined(self._folder.worker.model.task.refused(path, as_refusal(error))), key)
        self._store.remove_arrival(arrival)
        self.inbox.discard(arrival.name)
        if not case.dicom_files:
            log.warning("Case %s has no DICOM results, because its header cannot be used", arrival.name[:8])
        elif not case.result["source"]["study_uid"]:
            log.warning("Case %s has a study UID that is not valid, so its results get their own", arrival.name[:8])
        log.info("Case %s is done", arrival.name[:8])
        self._assessed.set()
        return True

    def _file(self, examined: Examined | Case, key: str) -> Case:
        uptime = self.retention.uptime.seconds
        if isinstance(examined, Examined):
            return file_result(self._store, examined, key, self._same_pixels(examined), uptime)
        recall(self._store, replace(examined, uptime=uptime))
        return examined

    def _same_pixels(self, examined: Examined) -> list[Case]:
        """The current cases with this film's UID and pixels. Pixels are decoded for this only when a UID recurs."""
        instance_uid = (examined.result.source or {}).get("instance_uid")
        if not self._store.has_received(instance_uid):
            return []
        for case in self._store.received_as(instance_uid, decoded=""):
            self._store.put(replace(case, decoded=self._decoded(self.inbox.path_of(case), case.content)))
        return self._store.received_as(instance_uid, self._decoded(Path(examined.result.input or ""), examined.content))

    def _decoded(self, path: Path, content: str) -> str:
        try:
            return self._folder.worker.run(decoded_hash, path, content)
        except Refusal:
            return content

    def _repeat(self, job: Callable[[], bool], wake: threading.Event) -> None:
        """`job` says whether it did something. A full disk or a locked file is waited out."""
        while not self.stopping.is_set():
            try:
                did_something, problem = job(), ""
            except (LungSDKError, OSError) as error:
                did_something, problem = False, str(error)
            except Exception as error:  # only our own messages are known to hold nothing of a patient's
                did_something, problem = False, f"A fault: {type(error).__name__}."
            if self.stopping.is_set():
                return
            if problem and problem != self._problems.get(job):
                log.error("%s Will retry.", problem)
            if did_something or problem != self._problems.get(job, ""):
                self._problems[job], self._changed = problem, True
            if not did_something and wake.wait(PAUSE_SECONDS) and wake is not self.stopping:
                wake.clear()

    def _publish(self) -> bool:
        if self._changed and self._folder.export_is_due:
            self._changed = False
            self._store.note(problem=" ".join(list(self._problems.values())))
            self._folder.export()
        elif problem := self._problems.get(self._publish):
            self._changed = True
            raise LungSDKError(problem)  # it stands until an export works
        return False
