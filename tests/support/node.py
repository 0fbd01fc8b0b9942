"""A node in this process, between a console and a PACS, all on loopback."""

import io
import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pydicom
from pydicom.filereader import read_file_meta_info
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, evt

from lungsdk.api.model import prepare
from lungsdk.api.worker import Worker
from lungsdk.bundle.engine import EngineOptions
from lungsdk.clinic import node, receiving, sending
from lungsdk.clinic.results_folder import ResultsFolder

LOOPBACK = "127.0.0.1"


def wait_until(holds, seconds=120):
    end = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < end
        time.sleep(0.05)


def query(folder, statement):
    with closing(sqlite3.connect(folder / ".cases.sqlite", timeout=60)) as store:
        return store.execute(statement).fetchall()


def idle(folder):
    return not query(folder, "SELECT name FROM arrivals UNION ALL SELECT file FROM deliveries WHERE due IS NOT NULL")


class Pacs:
    """It answers with `status`, and keeps what it took in `stored`."""

    BREAKS_OFF = -1  # it stores the object, and never says so

    def __init__(self, classes=None):
        self.status, self.stored = 0, []
        self._entity = AE()
        for each in classes or [context.abstract_syntax for context in AllStoragePresentationContexts]:
            self._entity.add_supported_context(each, ALL_TRANSFER_SYNTAXES)
        server = self._entity.start_server((LOOPBACK, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, self._store)])
        self.address = sending.Pacs("PACS", *server.server_address)

    def _store(self, event):
        if self.status in (0, self.BREAKS_OFF):
            self.stored.append(pydicom.dcmread(io.BytesIO(event.encoded_dataset())))
        if self.status == self.BREAKS_OFF:
            event.assoc.abort()
        return max(self.status, 0)

    def close(self):
        self._entity.shutdown()


def offer_for(film):
    if isinstance(film, Path):
        meta = read_file_meta_info(film)
        return meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID
    return film.SOPClassUID, film.file_meta.TransferSyntaxUID


def send(address, *datasets, title="XRAY"):
    """Each is a Dataset or a path."""
    console = AE(title)
    for offer in set(map(offer_for, datasets)):
        console.add_requested_context(*offer)
    association = console.associate(*address, evt_handlers=[(evt.EVT_CONN_OPEN, sending.without_delay)])
    statuses = [association.send_c_store(each).Status for each in datasets] if association.is_established else None
    association.release()
    return statuses


def start_worker(model, threshold=None):
    return Worker(prepare(model, threshold), EngineOptions(precision="fp32"))


@contextmanager
def running_node(model, folder, classes=None, with_pacs=True, forward=False, keep_days=None, threshold=None):
    with (
        closing(Pacs(classes)) as pacs,
        start_worker(model, threshold) as worker,
        ResultsFolder(worker, folder, dicom=True) as results,
    ):
        results.store.note(pacs=str(pacs.address) if with_pacs else None)
        sender = sending.Sender(results.store, "LUNGSDK", pacs.address) if with_pacs else None
        running = node.Node(results, sender, keep_days)
        callers = [receiving.Caller.parse(text) for text in (f"XRAY@{LOOPBACK}", "ELSEWHERE@127.0.0.2")]
        server = receiving.Receiver(running.inbox, callers, forward).start("LUNGSDK", LOOPBACK, 0)
        thread = threading.Thread(target=running.run)
        thread.start()
        try:
            yield SimpleNamespace(
                folder=folder,
                pacs=pacs,
                stored=pacs.stored,
                send=partial(send, server.server_address),
                idle=lambda: idle(folder) if with_pacs else not query(folder, "SELECT * FROM arrivals"),
            )
        finally:
            running.stopping.set()
            thread.join()
            server.ae.shutdown()
