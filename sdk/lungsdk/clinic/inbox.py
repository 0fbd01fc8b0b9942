"""Where the node keeps what it is sent. Each object is on disk, and queued, before it is acknowledged."""

import shutil
import threading
from pathlib import Path

from pydicom import Dataset

from lungsdk.clinic.case import RECEIVED, Case
from lungsdk.clinic.store import CaseStore
from lungsdk.core.errors import LungSDKError
from lungsdk.core.files import write_whole
from lungsdk.core.identity import derived_id, sha256
from lungsdk.readers.dicom.patient import header_text
from lungsdk.readers.dicom.suitability import FILM_MODALITIES

RESERVE_BYTES = 200 * 2**20  # kept free, so that what has been acknowledged can still be assessed
FORWARDED = "forward"


def received_file(folder: Path, name: str) -> Path:
    return folder / "received" / f"{name}.dcm"


class Inbox:
    def __init__(self, store: CaseStore) -> None:
        self._store = store
        self.lock = threading.RLock()  # held by whoever adds or deletes a received file
        self.arrived = threading.Event()

    def path(self, name: str) -> Path:
        return received_file(self._store.folder, name)

    def path_of(self, case: Case) -> Path:
        return self.path(case.key.removeprefix(RECEIVED))

    def add(self, header: Dataset, instance_uid: str, data: bytes) -> None:
        """A file is never replaced, since consoles reuse UIDs. A CT or MR series is one case, and not hundreds."""
        is_film = header_text(header, "Modality").upper() in FILM_MODALITIES
        series = "" if is_film else header_text(header, "SeriesInstanceUID")
        owner = (header_text(header, keyword) for keyword in ("StudyInstanceUID", "PatientID"))
        name = derived_id(series or instance_uid, *owner)
        with self.lock:
            if not series and self.path(name).exists() and self.path(name).read_bytes() != data:
                name = derived_id(name, sha256(data))
            if not self.path(name).exists():
                self._write(self.path(name), data)
            self._store.add_arrival(name)
        self.arrived.set()

    def forward(self, data: bytes) -> None:
        """The same object is forwarded once, so a PACS that routes it back here starts no loop."""
        file = f"{FORWARDED}/{sha256(data)[:32]}.dcm"
        with self.lock:
            if not self._store.deliveries([file]):
                self._write(self._store.folder / file, data)
                self._store.add_delivery(file)

    def discard(self, name: str) -> None:
        """Unless a case is made from it, or it has arrived again."""
        with self.lock:
            if not self._store.of_input(RECEIVED + name) and name not in self._store.arrivals_waiting():
                self.path(name).unlink(missing_ok=True)

    def _write(self, path: Path, data: bytes) -> None:
        if shutil.disk_usage(self._store.folder).free < RESERVE_BYTES + len(data):
            raise LungSDKError("The disk is full.")
        write_whole(path, data)
