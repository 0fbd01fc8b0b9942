"""The web server, in a thread beside whatever else the command does."""

import logging
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import uvicorn

from lungsdk.clinic.results_folder import remove_abandoned_files
from lungsdk.clinic.store import CaseStore
from lungsdk.core.errors import LungSDKError
from lungsdk.serve.address import Address
from lungsdk.serve.app import application
from lungsdk.serve.models import Models
from lungsdk.serve.site import Site

STOP_SECONDS = 3


@contextmanager
def serving(folder: Path, address: Address, models: Models) -> Iterator[str]:
    """Gives the link to open. On loopback, it signs the browser in."""
    with closing(CaseStore(folder)) as store, closing(models):
        address.check(has_users=bool(store.users.names()))
        remove_abandoned_files(folder)
        site = Site.open(store, address, models)
        with address.listen() as listener, closing(site.uploads):
            host, port = listener.getsockname()[:2]
            server = uvicorn.Server(_config(site, port))
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            try:
                yield address.url or f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={quote(site.token)}"
            finally:
                server.should_exit = True
                thread.join(STOP_SECONDS + 1)


def _config(site: Site, port: int) -> uvicorn.Config:
    logging.getLogger("uvicorn").addHandler(logging.NullHandler())
    logging.getLogger("uvicorn").propagate = False  # its tracebacks could quote a patient
    config = uvicorn.Config(
        application(site, port),
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=STOP_SECONDS,
        ssl_certfile=site.address.cert,
        ssl_keyfile=site.address.key,
    )
    try:
        config.load()
    except (OSError, ssl.SSLError) as error:
        raise LungSDKError(
            "--cert and --key must be a certificate and its key, as PEM files that can be read."
        ) from error
    return config
