"""The node's storage service: who may call, and what is taken."""

import io
import ipaddress
import logging
import socket
from dataclasses import dataclass
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import AE, AllStoragePresentationContexts, build_context, evt, register_uid
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from lungsdk.clinic.inbox import Inbox
from lungsdk.core.errors import LungSDKError, Refusal, refusing_damage
from lungsdk.core.limits import MAX_INFLATED_BYTES
from lungsdk.readers.dicom.instance import Dicom, holds_no_image, valid_uid
from lungsdk.readers.dicom.suitability import is_own_output

SUCCESS, OUT_OF_RESOURCES = 0, 0xA700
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
    def __init__(self, inbox: Inbox, callers: list[Caller], forward: bool = False) -> None:
        self._inbox, self._callers, self._forward = inbox, callers, forward

    def start(self, title: str, bind: str, port: int) -> Any:
        entity = AE(title)
        entity.maximum_associations, entity.maximum_pdu_size = 16, 2**18
        entity.add_supported_context(Verification)
        for context in AllStoragePresentationContexts:
            entity.add_supported_context(str(context.abstract_syntax), list(map(str, SYNTAXES)))
        handlers = [
            (evt.EVT_REQUESTED, self._admit),
            (evt.EVT_ACCEPTED, _log_refused_classes),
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
        else:
            _support_private_classes(event.assoc)

    def _receive(self, event: Any) -> int:
        event.assoc.received_bytes = 0
        data, sop_class = event.encoded_dataset(), event.request.AffectedSOPClassUID
        header = _header_of(data)
        if is_own_output(header):  # a PACS that routes everything here sends our own results back
            return SUCCESS
        is_vendor_data = sop_class.is_private and header and "PixelData" not in header
        try:
            if self._forward:
                self._inbox.forward(data)
            if not (holds_no_image(sop_class) or is_vendor_data):
                self._inbox.add(header, event.request.AffectedSOPInstanceUID, data)
        except (LungSDKError, OSError) as error:
            log.error("Could not take a film: %s", error)
            return OUT_OF_RESOURCES
        return SUCCESS


def _header_of(data: bytes) -> Dataset:
    """Empty if it is damaged. Such a film is still taken, so that the worklist shows its reason."""
    try:
        with refusing_damage():
            return Dicom.read(io.BytesIO(data)).header
    except Refusal:
        return Dataset()


def _support_private_classes(association: Any) -> None:
    """Some consoles, such as Fuji's, offer a film only under a class of their own."""
    offered = association.requestor.primitive.presentation_context_definition_list
    private = {each.abstract_syntax for each in offered if each.abstract_syntax.is_private}
    for sop_class in filter(valid_uid, private):
        register_uid(sop_class, f"Private_{sop_class.replace('.', '_')}", StorageServiceClass)
        context = build_context(sop_class, list(map(str, SYNTAXES)))
        association.acceptor.supported_contexts = [*association.acceptor.supported_contexts, context]


def _log_refused_classes(event: Any) -> None:
    """Or a console that can send nothing would leave no trace here."""
    association = event.assoc
    can_store = any(each.abstract_syntax != Verification for each in association.accepted_contexts)
    if association.rejected_contexts and not can_store:
        offered = {
            each.abstract_syntax.name for each in association.rejected_contexts if valid_uid(each.abstract_syntax)
        }
        log.warning(
            "No presentation context of %a at %s is accepted, for its class or transfer syntax. It offers: %s",
            association.requestor.ae_title,
            association.requestor.address,
            ", ".join(sorted(offered)),
        )


def _limit_size(event: Any) -> None:
    """A message is held in memory until it ends."""
    event.assoc.received_bytes = getattr(event.assoc, "received_bytes", 0) + len(event.data)
    if event.assoc.received_bytes > MAX_INFLATED_BYTES:
        event.assoc.dul.socket.close()
