"""A node in this process, between a console and a PACS, all on loopback."""

import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

from pynetdicom import AE, evt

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
    return not query(folder, "SELECT name FROM arrivals UNION ALL SELECT file FROM deliveries WHERE due")


@contextmanager
def running_node(model, folder):
    """The PACS answers with `status`, and keeps what it took in `stored`."""
    site = SimpleNamespace(folder=folder, stored=[], status=0, idle=lambda: idle(folder))

    def store(event):
        site.stored += [event.dataset] * (site.status == 0)
        return site.status

    def send(*datasets, title="XRAY"):
        sender = AE(title)
        for dataset in datasets:
            sender.add_requested_context(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID)
        association = sender.associate(*server.server_address)
        statuses = [association.send_c_store(each).Status for each in datasets] if association.is_established else None
        association.release()
        return statuses

    pacs = AE()
    for kind in sending.CLASSES:
        pacs.add_supported_context(kind)
    address = pacs.start_server((LOOPBACK, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, store)]).server_address
    with ResultsFolder(model, site.folder, dicom=True) as results:
        running = node.Node(
            results, sending.Sender(results.store, "LUNGSDK", sending.Pacs("PACS", *address)), keep_days=1
        )
        callers = [receiving.Caller.parse(text) for text in (f"XRAY@{LOOPBACK}", "ELSEWHERE@127.0.0.2")]
        server = receiving.Receiver(results.store, callers, running.arrived).start("LUNGSDK", LOOPBACK, 0)
        site.send = send
        thread = threading.Thread(target=running.run)
        thread.start()
        try:
            yield site
        finally:
            running.stopping.set()
            thread.join()
            server.ae.shutdown()
            pacs.shutdown()
