"""Deliver the node's results to the PACS, however long it is down."""

import logging
import re
import socket
import time
from dataclasses import dataclass
from typing import Any

from pydicom import uid
from pynetdicom import AE, evt
from pynetdicom.status import code_to_category

from lungsdk.clinic.store import CaseStore
from lungsdk.core.errors import LungSDKError

CLASSES = (uid.ComprehensiveSRStorage, uid.SecondaryCaptureImageStorage)
RETRY_SECONDS = 5
REFUSED_RETRY_SECONDS = 60
AT_ONCE = 100

log = logging.getLogger("lungsdk")


@dataclass(frozen=True)
class Pacs:
    title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Pacs":
        match = re.fullmatch(r"([ -\[\]-~]{1,16})@\[?([^@\s\[\]]+)\]?:(\d{1,5})", text.strip())
        if not match or not 0 < int(match[3]) < 2**16:
            raise LungSDKError(f"--pacs takes TITLE@HOST:PORT, such as ORTHANC@192.168.1.20:4242, not {text!r}.")
        return cls(match[1], match[2], int(match[3]))

    def __str__(self) -> str:
        return f"{self.title}@{self.host}:{self.port}"


class Sender:
    """A delivery is `due` at some time until the PACS has taken it. Then it stays listed, so it is not sent again."""

    def __init__(self, store: CaseStore, title: str, pacs: Pacs) -> None:
        self._store, self._pacs, self._entity = store, pacs, AE(title)
        self._entity.connection_timeout = 10
        for kind in CLASSES:
            self._entity.add_requested_context(kind, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
        self._problem, self._resting_until = "", 0.0

    def send_due(self) -> bool:
        """Whether anything changed."""
        now = time.time()
        due = self._store.deliveries_due(now, now + REFUSED_RETRY_SECONDS, AT_ONCE)
        if not due or time.monotonic() < self._resting_until:
            return False
        association = self._associate()
        if not association:
            self._resting_until = time.monotonic() + RETRY_SECONDS
            return self._report("The PACS does not answer, or turns this node away.")
        try:
            problems = [self._send(association, file) for file in due if association.is_established]
        finally:
            association.release()
        self._store.note(contact=time.time())
        self._report(max(problems, default=""))
        return True

    def _associate(self) -> Any:
        try:
            association = self._entity.associate(
                self._pacs.host,
                self._pacs.port,
                ae_title=self._pacs.title,
                evt_handlers=[(evt.EVT_CONN_OPEN, _without_delay)],
            )
        except OSError:  # its name cannot be looked up
            return None
        return association if association.is_established else None

    def _send(self, association: Any, file: str) -> str:
        """The problem, if there is one. One object that the PACS refuses holds up no other."""
        try:
            status = association.send_c_store(self._store.folder / file).get("Status")
            taken = status is not None and code_to_category(status) in ("Success", "Warning")
            problem = "" if taken else f"The PACS did not store a result (status {status and hex(status)})."
        except FileNotFoundError:  # a later result for the same film has taken its place
            status, problem = 0, ""
        except RuntimeError:
            status, problem = None, "The PACS broke off."
        except ValueError:
            status, problem = 0, "The PACS does not take structured reports, or secondary captures."
        later = time.time() + (RETRY_SECONDS if status is None else REFUSED_RETRY_SECONDS)
        self._store.set_due(file, later if problem else None)
        return problem

    def _report(self, problem: str) -> bool:
        if problem != self._problem:
            log.warning("%s", f"{problem} Will retry." if problem else "The PACS takes results again.")
        changed, self._problem = problem != self._problem, problem
        self._store.note(sending_problem=problem)
        return changed


def _without_delay(event: Any) -> None:
    """Or each object would wait 40 ms for an acknowledgement that the PACS holds back."""
    event.assoc.dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
