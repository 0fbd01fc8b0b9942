"""The node's door: who may call, and taking each film safely to disk before it is acknowledged."""

import ipaddress
import logging
import shutil
import socket
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from lungsdk.clinic.store import CaseStore
from lungsdk.core.errors import LungSDKError, Refusal, refusing_damage
from lungsdk.core.files import write_whole
from lungsdk.core.identity import derived_id
from lungsdk.core.limits import MAX_INFLATED_BYTES
from lungsdk.readers.dicom.instance import holds_no_image
from lungsdk.readers.dicom.patient import header_text
from lungsdk.readers.dicom.suitability import FILM_MODALITIES, is_own_output

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0, 0xA700, 0xC000
RESERVE_BYTES = 200 * 2**20  # kept free, so that what has been acknowledged can still be assessed
# Lossless first, since a sender that offers several gets the first of ours. Deflate has no bound on its size.
SYNTAXES = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.RLELossless,
    *sorted(
        uid.JPEGTransferSyntaxes + uid.JPEGLSTransferSyntaxes + uid.JPEG2000TransferSyntaxes,
        key=lambda syntax: "Lossless" not in syntax.keyword or "Near" in syntax.keyword,
    ),
]

log = logging.getLogger("lungsdk")


@dataclass(frozen=True)
class Caller:
    """Either part may be None, for any."""

    title: str | None
    address: str | None

    @classmethod
    def parse(cls, text: str) -> "Caller":
        title, _, host = text.rpartition("@")
        try:
            return cls(title or None, str(ipaddress.ip_address(host)))
        except ValueError:
            if title or not 0 < len(host.strip()) <= 16:
                raise LungSDKError(f"--allow takes TITLE@IP, an IP address or an AE title, not {text!r}.") from None
            return cls(host.strip(), None)

    def admits(self, title: str, address: str) -> bool:
        return self.title in (None, title) and self.address in (None, address.removeprefix("::ffff:"))


def check_exposure(bind: str, callers: list[Caller]) -> None:
    addresses = {str(found[4][0]) for found in socket.getaddrinfo(bind or "0.0.0.0", None)}
    if not callers and not all(ipaddress.ip_address(address).is_loopback for address in addresses):
        raise LungSDKError(
            f"Other machines could call {bind or 'this node'}. Name each that may, with --allow TITLE@IP."
        )


class Receiver:
    def __init__(self, store: CaseStore, callers: list[Caller], arrived: threading.Event) -> None:
        self._store, self._callers, self._arrived = store, callers, arrived

    def start(self, title: str, bind: str, port: int) -> Any:
        entity = AE(title)
        entity.maximum_associations, entity.maximum_pdu_size = 16, 2**18
        entity.add_supported_context(Verification)
        for context in AllStoragePresentationContexts:
            entity.add_supported_context(str(context.abstract_syntax), list(map(str, SYNTAXES)))
        handlers = [
            (evt.EVT_REQUESTED, self._admit),
            (evt.EVT_DATA_RECV, _limit_size),
            (evt.EVT_C_STORE, self._receive),
        ]
        try:
            return entity.start_server((bind, port), block=False, evt_handlers=handlers)  # type: ignore[arg-type]
        except OSError as error:
            raise LungSDKError(f"Cannot listen on {bind}, port {port}: {error.strerror}.") from error

    def _admit(self, event: Any) -> None:
        title, address = event.assoc.requestor.primitive.calling_ae_title.strip(), event.assoc.requestor.address
        if self._callers and not any(caller.admits(title, address) for caller in self._callers):
            log.warning("Turned away %a at %s", title, address)
            event.assoc.acse.send_reject(1, 1, 3)  # permanent: the calling title is not recognised
            event.assoc.kill()

    def _receive(self, event: Any) -> int:
        event.assoc.received_bytes = 0
        try:
            with refusing_damage():
                header = event.dataset
            # A PACS that forwards everything sends our own results back, and reports along with the films.
            if is_own_output(header) or holds_no_image(event.request.AffectedSOPClassUID):
                return SUCCESS
            self._keep(header, event)
        except Refusal:
            return CANNOT_UNDERSTAND
        except (LungSDKError, OSError) as error:
            log.error("Could not take a film: %s", error)
            return OUT_OF_RESOURCES
        return SUCCESS

    def _keep(self, header: Dataset, event: Any) -> None:
        # A CT or MR series is one case that is not for this model, and not hundreds.
        is_film = header_text(header, "Modality").upper() in FILM_MODALITIES
        own = "" if is_film else header_text(header, "SeriesInstanceUID")
        names = (
            own or event.request.AffectedSOPInstanceUID,
            *(header_text(header, each) for each in ("StudyInstanceUID", "PatientID")),
        )
        name = derived_id(*names)
        path = received_file(self._store, name)
        if is_film or not path.exists():
            data = event.encoded_dataset()
            if shutil.disk_usage(self._store.folder).free < RESERVE_BYTES + len(data):
                raise LungSDKError("The disk is full.")
            write_whole(path, data)
        self._store.add_arrival(name)
        self._arrived.set()


def received_file(store: CaseStore, name: str) -> Path:
    return store.folder / "received" / f"{name}.dcm"


def _limit_size(event: Any) -> None:
    """A message is held in memory until it ends."""
    event.assoc.received_bytes = getattr(event.assoc, "received_bytes", 0) + len(event.data)
    if event.assoc.received_bytes > MAX_INFLATED_BYTES:
        event.assoc.dul.socket.close()
