"""The case store's connection, whose faults are fit to show to a user."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lungsdk.clinic.case import Case
from lungsdk.core.errors import LungSDKError

IN_JSON = ("patient", "result", "files")


class Database:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.RLock()
        with self._guarded():
            self._connection = sqlite3.connect(path, timeout=60, check_same_thread=False, autocommit=True)
            self._connection.row_factory = sqlite3.Row
        self.run_script("PRAGMA journal_mode = TRUNCATE; PRAGMA secure_delete = ON")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is changed within it is kept, or none of it. One within another is part of that."""
        with self._guarded():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._connection.execute("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self._connection.execute("ROLLBACK")

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._guarded():
            return self._connection.execute(statement, values).fetchall()

    def run_script(self, script: str) -> None:
        with self._guarded():
            self._connection.executescript(script)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise LungSDKError(f"Cannot use {self._path}: {error}.") from error


def case_from(row: sqlite3.Row) -> Case:
    """From a row that has every column of `cases`."""
    stored = {column: row[column] for column in Case.__dataclass_fields__}
    return Case(**stored | {column: json.loads(row[column]) for column in IN_JSON})
