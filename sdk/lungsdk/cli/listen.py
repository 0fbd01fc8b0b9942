"""`lungsdk listen`."""

from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

import click

from lungsdk.api.worker import Worker
from lungsdk.cli.options import PATH, ModelChoice, model_options
from lungsdk.cli.service import log, log_to_standard_error, stop_on_signals
from lungsdk.clinic.node import Node
from lungsdk.clinic.receiving import Caller, Receiver, check_exposure
from lungsdk.clinic.results_folder import ResultsFolder
from lungsdk.clinic.sending import Pacs, Sender
from lungsdk.core.errors import LungSDKError, needing_extra
from lungsdk.tasks.base import CaseKind


@click.command()
@click.option("--out", type=PATH, default="lungsdk-cases", metavar="DIR", show_default=True)
@click.option("--pacs", metavar="TITLE@HOST:PORT", help="Where to send the results (default: nowhere).")
@click.option("--forward", is_flag=True, help="Also send the PACS each film and report as it came.")
@click.option("--bind", default="127.0.0.1", metavar="ADDRESS", help="Default: this machine only.")
@click.option("--port", type=int, default=11112, show_default=True)
@click.option("--ae-title", default="LUNGSDK", metavar="TITLE", show_default=True)
@click.option("--allow", multiple=True, metavar="TITLE@IP", help="A caller. Repeat it for more.")
@click.option("--keep-days", type=float, metavar="N", help="Delete cases that the PACS has, after N days of running.")
@click.option("--web-port", type=click.IntRange(0, 65535), metavar="N", help="Also serve the worklist, on loopback.")
@model_options
def listen(
    choice: ModelChoice,
    out: Path,
    pacs: str | None,
    forward: bool,
    bind: str,
    port: int,
    ae_title: str,
    allow: tuple[str, ...],
    keep_days: float | None,
    web_port: int | None,
) -> None:
    """Assess the films that are sent by DICOM, and answer to a PACS."""
    callers, archive = list(map(Caller.parse, allow)), Pacs.parse(pacs) if pacs else None
    check_exposure(bind, callers)
    if keep_days is not None and not keep_days > 0:
        raise LungSDKError("--keep-days must be above 0.")
    if not (0 <= port < 2**16 and 0 < len(ae_title.strip()) <= 16 and ae_title.isascii()):
        raise LungSDKError("--port is 65535 at most, and --ae-title has 1 to 16 plain characters.")
    if forward and not archive:
        raise LungSDKError("--forward needs --pacs.")
    with choice.start_worker(choice.names[-1]) as worker, ExitStack() as held:
        if worker.model.task.case is not CaseKind.IMAGE:
            raise LungSDKError("The node assesses single images, so it needs a model such as cxr-nodule.")
        worker.model.check_writes_dicom()
        log_to_standard_error()
        folder = held.enter_context(ResultsFolder(worker, out, dicom=True))
        node = Node(folder, Sender(folder.store, ae_title, archive) if archive else None, keep_days)
        folder.store.note(pacs=archive and str(archive), sending_problem="")
        if not (out / "index.html").exists():  # a long list is left to the node, so that films are taken at once
            with suppress(LungSDKError):  # once the node runs, it says why and tries again
                folder.export()
        link = None if web_port is None else held.enter_context(_serving(out, web_port, worker, choice))
        server = Receiver(node.inbox, callers, forward).start(ae_title, bind, port)
        held.callback(server.ae.shutdown)
        stop_on_signals(node.stopping)
        log.info("%s", worker.model)
        log.info("%s listens on %s, port %d", ae_title, *server.server_address[:2])
        log.info("The worklist is %s", out / "index.html")
        if link:
            print(f"Open {link}")
        if keep_days and not archive:
            log.warning("No PACS is named, so --keep-days deletes no case whose results are only here.")
        node.run()


def _serving(out: Path, port: int, worker: Worker, choice: ModelChoice) -> AbstractContextManager[str]:
    with needing_extra("serve", "--web-port"):
        from lungsdk.serve.address import Address
        from lungsdk.serve.models import Models
        from lungsdk.serve.server import serving
    return serving(out, Address(port), Models([worker], choice.engine_options))
