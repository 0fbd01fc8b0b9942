"""A model in a process of its own, so that a decoder's crash or a stalled read costs only the case that caused it."""

import atexit
import faulthandler
import multiprocessing
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

from lungsdk.api.model import Model, Starter
from lungsdk.bundle.engine import Choice, EngineOptions
from lungsdk.core.errors import EngineError, LungSDKError, Refusal, as_refusal
from lungsdk.core.result import Result
from lungsdk.readers.folders import is_stray
from lungsdk.tasks.base import CaseKind
from lungsdk_runtimes import RUNTIMES

# Each is several times what the largest input within the limits takes on an old PC.
MAX_SECONDS, MAX_SERIES_SECONDS = 60, 1800


class Worker:
    """`model` has all but a running engine, and `run` does the rest. It may be used from several threads."""

    def __init__(self, start: Starter, options: EngineOptions) -> None:
        self._start, self._options, self.threads = start, options, options.workers
        self._process, self._closed = _Process(start, options), False
        self._turn, self._restarting, self._idle = threading.Lock(), threading.Lock(), queue.SimpleQueue[int]()
        for line in range(self.threads):
            self._idle.put(line)
        self.model = start(replace(options, elsewhere=self._process.choice))
        self._seconds = MAX_SERIES_SECONDS if self.model.task.case is CaseKind.SERIES else MAX_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *fault: object) -> None:
        self.close()

    def close(self) -> None:
        """At once. Work in hand ends with `LungSDKError`."""
        with self._restarting:
            self._closed = True
            self._process.kill()

    def run[Answer](self, job: Callable[..., Answer], *arguments: Any, **options: Any) -> Answer:
        """`job(model, ...)` in the process. Raises `Refusal` if that job stops the process, or outlasts the limit."""
        # Any of the jobs in hand may have been the cause, so each is tried again alone.
        for lines in (1, self.threads):
            with self._taking(lines) as line:
                process = self._running()
                try:
                    return process.call(line, (job, arguments, options), self._seconds)
                except TimeoutError:
                    is_alone = process.is_alive and self._idle.qsize() == self.threads - lines
                    refusal = Refusal("unreadable_file", f"Reading it took more than {self._seconds:g} seconds")
                except _StoppedError:
                    is_alone, refusal = False, Refusal("corrupt_file", "The file makes its decoder crash")
                process.kill()
                if is_alone:
                    break
        self._check_is_open()
        raise refusal

    def predict(self, source: Any, **options: Any) -> Result:
        try:
            return self.run(Model.predict, source, **options)
        except Refusal as refusal:
            return self.model.task.refused(source, refusal)

    def is_stray(self, path: Path) -> bool:
        """Even a file's first bytes can stall."""
        try:
            return self.run(_is_stray, path)
        except Refusal:
            return False  # reading it will give the reason

    @contextmanager
    def _taking(self, count: int) -> Iterator[int]:
        with self._turn:
            lines = [self._idle.get() for _ in range(count)]
        try:
            yield lines[0]
        finally:
            for line in lines:
                self._idle.put(line)

    def _running(self) -> "_Process":
        with self._restarting:
            self._check_is_open()
            if not self._process.is_alive:
                self._process = _Process(self._start, self._options)
            return self._process

    def _check_is_open(self) -> None:
        if self._closed:
            raise LungSDKError("lungsdk is stopping.")


def _is_stray(model: Model, path: Path) -> bool:
    return is_stray(path, arrays=model.task.reads_npy)


class _StoppedError(Exception):
    """The process ended before it answered."""


class _Process:
    """It has one line, and one thread, for each job that it can have in hand."""

    def __init__(self, start: Starter, options: EngineOptions) -> None:
        context: Any = multiprocessing.get_context("fork" if _can_fork() else "spawn")
        self._lines, theirs = zip(*(context.Pipe() for _ in range(options.workers)), strict=True)
        self._process = context.Process(target=_serve, args=(start, options, theirs))
        self._process.start()
        self.is_alive = True
        atexit.register(self.kill)
        for line in theirs:
            line.close()
        try:
            self.choice: Choice = _answer(self._lines[0].recv())
        except BaseException as error:
            self.kill()
            if isinstance(error, EOFError | OSError):
                raise EngineError("The engine crashed as it started. Run `lungsdk doctor`.") from error
            raise

    def call(self, line: int, job: tuple[Any, ...], seconds: float) -> Any:
        try:
            self._lines[line].send((*job, seconds))
            reply = self._lines[line].recv() if self._lines[line].poll(seconds) else None
        except (EOFError, OSError) as error:
            raise _StoppedError from error
        if reply is None:
            raise TimeoutError
        return _answer(reply)

    def kill(self) -> None:
        self.is_alive = False
        atexit.unregister(self.kill)
        self._process.kill()
        self._process.join(1)  # one that waits on a dead disk may never end


def _can_fork() -> bool:
    """A fork saves importing everything again, but it loses threads, and an engine has threads of its own."""
    return sys.platform == "linux" and threading.active_count() == 1 and sys.modules.keys().isdisjoint(RUNTIMES)


def _answer(reply: tuple[Any, Exception | None]) -> Any:
    value, error = reply
    if error:
        raise error
    return value


def _serve(start: Starter, options: EngineOptions, lines: tuple[Connection, ...]) -> None:
    # A terminal or a service manager signals the whole group, and only the parent knows what to do about it.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    try:
        model = start(options)
    except LungSDKError as error:
        lines[0].send((None, error))
        return
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):  # decoders and parsers print, and may quote a patient
        os.dup2(nowhere, stream)
    lines[0].send((model.engine.choice, None))
    watchdog = _Watchdog(nowhere)
    for line in lines:
        threading.Thread(target=_work, args=(model, line, watchdog), daemon=True).start()
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(0)


def _work(model: Model, line: Connection, watchdog: "_Watchdog") -> None:
    while True:
        job, arguments, options, seconds = line.recv()
        try:
            with watchdog.watching(2 * seconds):
                line.send((job(model, *arguments, **options), None))
        except Exception as error:
            line.send((None, error if isinstance(error, LungSDKError) else as_refusal(error)))


class _Watchdog:
    """Ends the process if it hangs with the interpreter locked, when its parent may no longer be there to do so."""

    def __init__(self, nowhere: int) -> None:
        self._nowhere, self._lock, self._jobs = nowhere, threading.Lock(), 0

    @contextmanager
    def watching(self, seconds: float) -> Iterator[None]:
        with self._lock:
            self._jobs += 1
            faulthandler.dump_traceback_later(seconds, file=self._nowhere, exit=True)
        try:
            yield
        finally:
            with self._lock:
                self._jobs -= 1
                if not self._jobs:
                    faulthandler.cancel_dump_traceback_later()
