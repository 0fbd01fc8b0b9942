"""The record of a folder's cases. It is one SQLite file, so a power cut leaves each case whole or absent."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from lungsdk.core.errors import LungSDKError
from lungsdk.core.files import write_whole
from lungsdk.core.result import Result

STORE = ".cases.sqlite"
EXPORTS = ("results.jsonl", "results.csv", "index.html")
# Each script takes the store from one format version to the next. A released one is never changed.
MIGRATIONS = (
    """
    CREATE TABLE IF NOT EXISTS cases (
        id TEXT PRIMARY KEY, key TEXT, stamp TEXT, content TEXT, time REAL, section TEXT, score REAL,
        patient TEXT, result TEXT, files TEXT
    );
    CREATE INDEX IF NOT EXISTS cases_by_key ON cases (key);
    CREATE TABLE IF NOT EXISTS arrivals (number INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, tries INTEGER DEFAULT 0);
    CREATE TABLE IF NOT EXISTS deliveries (file TEXT PRIMARY KEY, due REAL);
    CREATE INDEX IF NOT EXISTS deliveries_by_due ON deliveries (due);
    CREATE TABLE IF NOT EXISTS node (name TEXT PRIMARY KEY, value);
    """,
)
REPLACED = "replaced"
RECEIVED = "node:"  # starts the key of a case that the node was sent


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


class Arrival(NamedTuple):
    number: int
    name: str
    tries: int


class CaseStore:
    """Every SQL statement is here."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.RLock()
        if not (folder / STORE).exists():
            if taken := [name for name in EXPORTS if (folder / name).is_file() and (folder / name).stat().st_size]:
                raise LungSDKError(
                    f"{folder} holds a {taken[0]} that lungsdk would replace. Move it, or choose another --out."
                )
            write_whole(folder / STORE, b"")  # SQLite's journals take on this file's permissions
        with self._guarded():
            self._database = sqlite3.connect(folder / STORE, timeout=60, check_same_thread=False)
            self._database.executescript("PRAGMA journal_mode = TRUNCATE; PRAGMA secure_delete = ON")
            self._migrate()

    def close(self) -> None:
        self._database.close()

    def current(self, key: str) -> Case | None:
        return next(self._cases("key = ? AND section != ?", "rowid", key, REPLACED), None)

    def current_cases(self) -> Iterator[Case]:
        return self._cases("section != ?", "json_extract(result, '$.input')", REPLACED)

    def section(self, name: str) -> Iterator[Case]:
        """Newest first. Flagged cases go by day and then by score, since those of earlier days have been seen."""
        order = "date(time, 'unixepoch', 'localtime') DESC, score DESC" if name == "flagged" else "time DESC"
        return self._cases("section = ?", order, name)

    def section_sizes(self) -> dict[str, int]:
        return dict(self._run("SELECT section, count(*) FROM cases GROUP BY section"))

    def received_before(self, time: float) -> Iterator[Case]:
        return self._cases("time < ? AND key LIKE ?", "time", time, f"{RECEIVED}%")

    def put(self, *cases: Case, without: Case | None = None) -> None:
        rows = [(*astuple(case)[:-3], *map(json.dumps, (case.patient, case.result, case.files))) for case in cases]
        with self._guarded(), self._database:
            self._database.execute("DELETE FROM cases WHERE id = ?", [without and without.id])
            self._database.executemany("REPLACE INTO cases VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def add_arrival(self, name: str) -> None:
        self._run("INSERT INTO arrivals (name) VALUES (?)", name)

    def next_arrival(self) -> Arrival | None:
        """One that has failed twice waits behind the rest."""
        return next(
            (Arrival(*row) for row in self._run("SELECT * FROM arrivals ORDER BY tries > 1, number LIMIT 1")), None
        )

    def set_tries(self, arrival: Arrival, tries: int) -> None:
        self._run("UPDATE arrivals SET tries = ? WHERE number = ?", tries, arrival.number)

    def remove_arrival(self, arrival: Arrival) -> None:
        self._run("DELETE FROM arrivals WHERE number = ?", arrival.number)

    def arrivals_waiting(self) -> int:
        return self._run("SELECT count(DISTINCT name) FROM arrivals")[0][0]

    def add_delivery(self, file: str, due: float) -> None:
        self._run("INSERT OR IGNORE INTO deliveries VALUES (?, ?)", file, due)

    def deliveries_due(self, now: float, latest: float, most: int) -> list[str]:
        """One that is due after `latest` counts too: a PC whose battery is flat wakes from a power cut in the past."""
        due = self._run("SELECT file FROM deliveries WHERE due <= ? OR due > ? ORDER BY due LIMIT ?", now, latest, most)
        return [file for (file,) in due]

    def set_due(self, file: str, due: float | None) -> None:
        self._run("UPDATE deliveries SET due = ? WHERE file = ?", due, file)

    def undelivered(self) -> set[str]:
        return {file for (file,) in self._run("SELECT file FROM deliveries WHERE due IS NOT NULL")}

    def remove_delivery(self, file: str) -> None:
        self._run("DELETE FROM deliveries WHERE file = ?", file)

    def note(self, **values: object) -> None:
        """Facts about the node, for the worklist."""
        for name, value in values.items():
            self._run("REPLACE INTO node VALUES (?, ?)", name, value)

    def notes(self) -> dict[str, Any]:
        return dict(self._run("SELECT * FROM node"))

    def _migrate(self) -> None:
        ((version,),) = self._run("PRAGMA user_version")
        if version > len(MIGRATIONS):
            raise LungSDKError(f"{self.folder} is from a newer lungsdk. Upgrade lungsdk.")
        for reached, script in enumerate(MIGRATIONS[version:], version + 1):
            self._database.executescript(f"BEGIN; {script}; PRAGMA user_version = {reached}; COMMIT")

    def _cases(self, condition: str, order: str, *values: object) -> Iterator[Case]:
        """One at a time, so that a long listing takes little memory and keeps no writer waiting."""
        for (number,) in self._run(f"SELECT rowid FROM cases WHERE {condition} ORDER BY {order}", *values):
            for *plain, patient, result, files in self._run("SELECT * FROM cases WHERE rowid = ?", number):
                yield Case(*plain, *map(json.loads, (patient, result, files)))

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._guarded(), self._database:
            return self._database.execute(statement, values).fetchall()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise LungSDKError(f"Cannot use {self.folder / STORE}: {error}.") from error
