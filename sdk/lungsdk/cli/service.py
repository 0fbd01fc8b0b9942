"""What the commands that run until they are stopped have in common."""

import logging
import signal
import threading

log = logging.getLogger("lungsdk")


def stop_on_signals(stopping: threading.Event) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: stopping.set())


def log_to_standard_error() -> None:
    """Our logger alone, since the DICOM libraries' logs quote patients."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
