"""The web server in this process, and a caller on loopback."""

import http.client
import json
import socket
from contextlib import closing, contextmanager
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit

from lungsdk.bundle.engine import EngineOptions
from lungsdk.clinic.batch import assess_files
from lungsdk.clinic.results_folder import ResultsFolder
from lungsdk.clinic.store import CaseStore
from lungsdk.serve.address import Address
from lungsdk.serve.models import Models
from lungsdk.serve.server import serving

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Caller:
    def __init__(self, port, token=None, tls=None):
        self.port, self._tls = port, tls
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    @classmethod
    def of(cls, link):
        return cls(urlsplit(link).port, link.split("=")[1].strip())

    def connect(self):
        if self._tls:
            return http.client.HTTPSConnection("localhost", self.port, context=self._tls, timeout=60)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def __call__(self, path, body=None, form=None, **headers):
        headers = self.headers | {name.replace("_", "-"): value for name, value in headers.items()}
        if form is not None:
            body, headers = urlencode(form), headers | FORM
        with closing(self.connect()) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            answer = connection.getresponse()
            data = answer.read()
        text = data.decode(errors="replace")
        return SimpleNamespace(
            status=answer.status, headers=answer.headers, data=data, text=text, json=lambda: json.loads(text)
        )


@contextmanager
def served(folder, worker, port=0):
    with (
        serving(folder, Address(port), Models([worker], EngineOptions())) as link,
        closing(CaseStore(folder)) as store,
    ):

        def assess(*paths):
            """As a batch does beside the server. Gives their cases."""
            with ResultsFolder(worker, folder) as results:
                list(assess_files(results, list(map(str, paths))))
            latest = {case.result["input"]: case for case in store.current()}
            return [latest[str(path)] for path in paths]

        call = Caller.of(link)
        yield SimpleNamespace(link=link, url=link.split("/?")[0], call=call, store=store, folder=folder, assess=assess)
