"""The record of a folder's cases. It is one SQLite file, so a power cut leaves each case whole or absent."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from lungsdk.errors import LungSDKError
from lungsdk.outputs import write_whole
from lungsdk.result import Result

FORMAT_VERSION = 1
BOOK = ".cases.sqlite"
EXPORTS = ("results.jsonl", "results.csv", "index.html")
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS cases (
    id TEXT PRIMARY KEY, key TEXT, stamp TEXT, content TEXT, time REAL, section TEXT, score REAL,
    patient TEXT, result TEXT, files TEXT
);
CREATE INDEX IF NOT EXISTS cases_by_key ON cases (key);
CREATE TABLE IF NOT EXISTS arrivals (number INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, tries INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS deliveries (file TEXT PRIMARY KEY, due REAL);
CREATE INDEX IF NOT EXISTS deliveries_by_due ON deliveries (due);
CREATE TABLE IF NOT EXISTS node (name TEXT PRIMARY KEY, value);
PRAGMA user_version = {FORMAT_VERSION};
"""
REPLACED = "replaced"


@dataclass(frozen=True)
class Case:
    id: str
    key: str  # stands for the input: its whole path, and any points
    stamp: str  # the file's size and times, which spare reading it again
    content: str  # what tells that it has changed: its hash, or else its answer
    time: float
    section: str  # the verdict, or REPLACED once its file holds another case
    score: float | None
    patient: dict[str, str]
    result: dict[str, Any]
    files: list[str]  # within the folder

    @property
    def page(self) -> str:
        return f"cases/{self.id}.html"

    def restored(self, name: str, folder: Path) -> Result:
        """As the command now names the input and the folder."""
        files = [str(folder / file) for file in self.files]
        return Result.from_dict(self.result | {"input": name, "files": files})


class Casebook:
    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.RLock()
        if not (folder / BOOK).exists():
            if taken := [name for name in EXPORTS if (folder / name).is_file() and (folder / name).stat().st_size]:
                raise LungSDKError(
                    f"{folder} holds a {taken[0]} that lungsdk would replace. Move it, or choose another --out."
                )
            write_whole(folder / BOOK, b"")  # SQLite's journals take on this file's permissions
        with self._guarded():
            self._database = sqlite3.connect(folder / BOOK, timeout=60, check_same_thread=False)
            if self.run("PRAGMA user_version")[0][0] > FORMAT_VERSION:
                raise LungSDKError(f"{folder} is from a newer lungsdk. Upgrade lungsdk.")
            self._database.executescript("PRAGMA journal_mode = TRUNCATE; PRAGMA secure_delete = ON;" + SCHEMA)

    def close(self) -> None:
        self._database.close()

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._guarded(), self._database:
            return self._database.execute(statement, values).fetchall()

    def current(self, key: str) -> Case | None:
        return next(self.cases("key = ? AND section != ?", "rowid", key, REPLACED), None)

    def cases(self, condition: str, order: str, *values: object) -> Iterator[Case]:
        """One at a time, so that a long listing takes little memory and keeps no writer waiting."""
        for (number,) in self.run(f"SELECT rowid FROM cases WHERE {condition} ORDER BY {order}", *values):
            for *plain, patient, result, files in self.run("SELECT * FROM cases WHERE rowid = ?", number):
                yield Case(*plain, *map(json.loads, (patient, result, files)))

    def put(self, *cases: Case, without: Case | None = None) -> None:
        rows = [(*astuple(case)[:-3], *map(json.dumps, (case.patient, case.result, case.files))) for case in cases]
        with self._guarded(), self._database:
            self._database.execute("DELETE FROM cases WHERE id = ?", [without and without.id])
            self._database.executemany("REPLACE INTO cases VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def note(self, **values: object) -> None:
        """Facts about the node, for the worklist."""
        for name, value in values.items():
            self.run("REPLACE INTO node VALUES (?, ?)", name, value)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise LungSDKError(f"Cannot use {self.folder / BOOK}: {error}.") from error
