"""`lungsdk serve` and `lungsdk user`."""

import sys
import threading
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from lungsdk.cli.options import PATH, ModelChoice, model_options
from lungsdk.cli.service import log_to_standard_error, stop_on_signals
from lungsdk.clinic.store import CaseStore
from lungsdk.core.errors import LungSDKError
from lungsdk.serve.address import Address
from lungsdk.serve.models import Models
from lungsdk.serve.passwords import new_user
from lungsdk.serve.server import serving

out_option = click.option("--out", type=PATH, default="lungsdk-cases", metavar="DIR", show_default=True)


@click.command()
@out_option
@click.option("--port", type=click.IntRange(0, 65535), default=8350, metavar="N", show_default=True)
@click.option("--bind", default="127.0.0.1", metavar="ADDRESS", help="Default: this machine only.")
@click.option("--url", metavar="https://HOST:PORT", help="The address that other machines open.")
@click.option("--cert", type=PATH, metavar="PEM", help="The TLS certificate.")
@click.option("--key", type=PATH, metavar="PEM", help="Its private key.")
@click.option("--behind-proxy", is_flag=True, help="A proxy provides TLS.")
@model_options
def serve(choice: ModelChoice, out: Path, **address: Any) -> None:
    """Serve the worklist of a results folder, and POST /v1/assess."""
    if choice.threshold is not None and len(choice.names) > 1:
        raise LungSDKError("Several models each keep their own threshold, so leave out --threshold.")
    with ExitStack() as held:
        workers = [held.enter_context(choice.start_worker(name)) for name in choice.names]
        link = held.enter_context(serving(out, Address(**address), Models(workers, choice.engine_options)))
        stopping = threading.Event()
        stop_on_signals(stopping)
        log_to_standard_error()
        print(*(worker.model for worker in workers), sep="\n", file=sys.stderr)
        print(f"Open {link}")
        while not stopping.wait(1):  # on Windows, a wait without an end is deaf to Ctrl-C
            pass


@click.command()
@click.argument("name", required=False)
@out_option
@click.option("--remove", is_flag=True, help="Remove this user, and end their sign-ins.")
def user(name: str | None, out: Path, remove: bool) -> None:
    """Add a user of the served worklist, or give one a new password. Without NAME, list them."""
    with closing(CaseStore(out)) as store:
        if name is None:
            print(*store.users.names(), sep="\n")
        elif not remove:
            store.users.put(new_user(name, click.prompt("Password", hide_input=True, confirmation_prompt=True)))
        elif not store.users.remove(name):
            raise LungSDKError(f"{out} has no user of that name.")
