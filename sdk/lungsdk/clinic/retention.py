"""Deleting the node's old cases, by a clock that cannot jump."""

import time

from lungsdk.clinic.case import RECEIVED, Case
from lungsdk.clinic.inbox import Inbox
from lungsdk.clinic.store import CaseStore

CHECK_SECONDS = 600


class Uptime:
    """How long the node has run in this folder, in all. The date is no guide on a PC whose clock battery is flat."""

    def __init__(self, store: CaseStore) -> None:
        self._store = store
        self._offset = store.notes().get("uptime", 0) - time.monotonic()

    @property
    def seconds(self) -> float:
        return self._offset + time.monotonic()

    def save(self) -> None:
        self._store.note(uptime=self.seconds)


class Retention:
    def __init__(self, store: CaseStore, inbox: Inbox, keep_days: float | None) -> None:
        self._store, self._inbox, self.uptime = store, inbox, Uptime(store)
        self._keep_seconds = keep_days * 86400 if keep_days else float("inf")
        self._due = 0.0

    def apply(self) -> bool:
        """Whether a film was deleted."""
        if self.uptime.seconds < self._due:
            return False
        self._due = self.uptime.seconds + min(CHECK_SECONDS, self._keep_seconds / 4)
        self.uptime.save()
        old = self._store.received_before(self.uptime.seconds - self._keep_seconds)
        return sum(map(self._delete_if_delivered, old)) > 0

    def _delete_if_delivered(self, current: Case) -> bool:
        """A film goes with all its results, and only once the PACS has the current one. One that was read stays."""
        if self._store.reads.of(current):
            return False
        history = self._store.of_film(current.film)
        deliveries = self._store.deliveries([file for case in history for file in case.dicom_files])
        if not current.dicom_files or not all(each.is_delivered for each in deliveries):
            return False
        with self._inbox.lock:
            names = {case.key.removeprefix(RECEIVED) for case in history}
            if not names.isdisjoint(self._store.arrivals_waiting()):
                return False
            for path in (self._store.folder / file for case in history for file in (case.page, *case.files)):
                path.unlink(missing_ok=True)
            for name in names:
                self._inbox.path(name).unlink(missing_ok=True)
            with self._store.transaction():
                for case in history:
                    self._store.remove(case)
                for delivery in deliveries:
                    self._store.remove_delivery(delivery.file)
        return True
