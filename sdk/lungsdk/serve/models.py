"""The models that HTTP may name: those that the server was started with, and the shipped ones."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack

from lungsdk.api.model import prepare
from lungsdk.api.worker import Worker
from lungsdk.bundle import shipped_models
from lungsdk.bundle.engine import EngineOptions


class Models:
    """A caller never gives a path. A shipped model is started when it is first asked for."""

    def __init__(self, started: Sequence[Worker], options: EngineOptions) -> None:
        self.default, self._options = started[0], options
        self._workers = {worker.model.task.manifest.name: worker for worker in started}
        self._starting, self._own = threading.Lock(), ExitStack()
        self.names = list(dict.fromkeys([*self._workers, *shipped_models()]))

    def running(self, name: str) -> Worker | None:
        return self._workers.get(name)

    def start(self, name: str) -> Worker:
        with self._starting:
            if name not in self._workers:
                self._workers[name] = self._own.enter_context(Worker(prepare(name, None), self._options))
            return self._workers[name]

    def close(self) -> None:
        """Stops those that it started itself."""
        self._own.close()
