"""Deliver the node's results to the PACS, however long it is down."""

import logging
import re
import socket
import time
from dataclasses import dataclass
from typing import Any

import pydicom
from pydicom import uid
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info
from pynetdicom import AE, build_context, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import code_to_category

from lungsdk.clinic.inbox import FORWARDED
from lungsdk.clinic.store import CaseStore, Delivery
from lungsdk.core.errors import LungSDKError, Refusal, refusing_damage
from lungsdk.readers.dicom.instance import valid_uid

UNCOMPRESSED = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
# Our reports use nothing that this older class lacks.
OLDER_CLASSES = {uid.ComprehensiveSRStorage: uid.EnhancedSRStorage}
DUPLICATE, OUT_OF_RESOURCES = 0x0111, range(0xA700, 0xA800)
RETRY_SECONDS = 5
REFUSED_RETRY_SECONDS = 60
MOST_REFUSALS = 10
AT_ONCE = 40  # an association has 128 contexts, and an object may need three

type Offer = tuple[str, tuple[str, ...]]  # a class, and its transfer syntaxes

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
    """What the PACS can never take is marked as failed, and is tried again only when the node next starts."""

    def __init__(self, store: CaseStore, title: str, pacs: Pacs) -> None:
        self._store, self._pacs, self._entity = store, pacs, AE(title)
        self._entity.connection_timeout = 10
        self._problem, self._resting_until = "", 0.0
        store.retry_failed_deliveries()

    def send_due(self) -> bool:
        """Whether anything changed."""
        now = time.time()
        due = self._store.deliveries_due(now, now + REFUSED_RETRY_SECONDS, AT_ONCE)
        if not due or time.monotonic() < self._resting_until:
            return False
        association = self._associate({offer for delivery in due for offer in self._offers(delivery)})
        if not association:
            self._resting_until = time.monotonic() + RETRY_SECONDS
            return self._report("The PACS does not answer, or turns this node away.")
        try:
            takes_nothing = not association.accepted_contexts
            problems = [self._send(association, each) for each in due if association.is_established or takes_nothing]
        finally:
            association.release()
        self._store.note(contact=time.time())
        self._report(max(problems, default=""))
        return True

    def _offers(self, delivery: Delivery) -> list[Offer]:
        try:
            meta = read_file_meta_info(self._store.folder / delivery.file)
            sop_class, syntax = meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID
        except (OSError, InvalidDicomError, AttributeError):  # sending it will say so
            return []
        offers: list[Offer] = [(sop_class, (syntax,))]
        if syntax in UNCOMPRESSED:
            offers += [(each, tuple(UNCOMPRESSED)) for each in _classes(delivery, sop_class)]
        return offers

    def _associate(self, offers: set[Offer]) -> Any:
        """None unless the PACS answers, if only to say that it takes none of these."""
        contexts = [build_context(Verification), *(build_context(each, list(syntaxes)) for each, syntaxes in offers)]
        try:
            association = self._entity.associate(
                self._pacs.host,
                self._pacs.port,
                contexts,
                self._pacs.title,
                evt_handlers=[(evt.EVT_CONN_OPEN, without_delay)],
            )
        except OSError:  # its name cannot be looked up
            return None
        return association if association.is_established or association.rejected_contexts else None

    def _send(self, association: Any, delivery: Delivery) -> str:
        """The problem, if it is to be tried again. One object that the PACS refuses holds up no other."""
        path = self._store.folder / delivery.file
        try:
            with refusing_damage():
                dataset = pydicom.dcmread(path)
                sop_class = dataset.SOPClassUID
        except Refusal as refusal:
            if refusal.code == "unreadable_file":  # a virus scanner may hold it for a moment
                self._store.update_delivery(delivery._replace(due=time.time() + RETRY_SECONDS))
                return f"{refusal.cause}."
            return self._give_up(delivery, "Its file is missing or damaged.")
        accepted = {context.abstract_syntax for context in association.accepted_contexts}
        if not (usable := [each for each in _classes(delivery, sop_class) if each in accepted]):
            return self._give_up(delivery, f"The PACS does not take {_name_of(sop_class)}.")
        if usable[0] != sop_class:
            dataset.SOPClassUID = usable[0]
        delivery = delivery._replace(tries=delivery.tries + 1)
        if not self._store.update_delivery(delivery):
            return ""
        try:
            status = association.send_c_store(dataset).get("Status")
        except RuntimeError:
            status = None
        except (ValueError, AttributeError):
            return self._give_up(delivery, f"The PACS does not take {_name_of(sop_class)} as it is encoded.")
        if status is None or not (status == DUPLICATE or code_to_category(status) in ("Success", "Warning")):
            return self._put_off(delivery, status)
        self._store.update_delivery(delivery._replace(due=None))
        if _is_forwarded(delivery):
            path.unlink()
        return ""

    def _put_off(self, delivery: Delivery, status: int | None) -> str:
        if status is None:
            self._store.update_delivery(delivery._replace(due=time.time() + RETRY_SECONDS))
            return "The PACS broke off."
        problem = f"The PACS did not store an object (status {status:#06x})."
        refusals = delivery.refusals + (status not in OUT_OF_RESOURCES)  # a full PACS is waited for
        if refusals >= MOST_REFUSALS:
            return self._give_up(delivery, problem)
        self._store.update_delivery(delivery._replace(due=time.time() + REFUSED_RETRY_SECONDS, refusals=refusals))
        return problem

    def _give_up(self, delivery: Delivery, failure: str) -> str:
        log.error("An object cannot be delivered. %s", failure)
        self._store.update_delivery(delivery._replace(due=None, failure=failure))
        return ""

    def _report(self, problem: str) -> bool:
        if problem != self._problem:
            log.warning("%s", f"{problem} Will retry." if problem else "The PACS answers again.")
        changed, self._problem = problem != self._problem, problem
        self._store.note(sending_problem=problem)
        return changed


def _is_forwarded(delivery: Delivery) -> bool:
    return delivery.file.startswith(f"{FORWARDED}/")


def _classes(delivery: Delivery, sop_class: uid.UID) -> list[uid.UID]:
    """Best first. What is forwarded goes only as it came."""
    can_change = sop_class in OLDER_CLASSES and not _is_forwarded(delivery)
    return [sop_class, OLDER_CLASSES[sop_class]] if can_change else [sop_class]


def _name_of(sop_class: uid.UID) -> str:
    return sop_class.name if valid_uid(sop_class) else "this class of object"


def without_delay(event: Any) -> None:
    """Or each object would wait 40 ms for an acknowledgement that the PACS holds back."""
    event.assoc.dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
