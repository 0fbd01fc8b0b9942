"""The record of a folder's cases. It is one SQLite file, so a power cut leaves each change whole or absent."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from lungsdk.clinic.case import RECEIVED, Case
from lungsdk.core.errors import LungSDKError
from lungsdk.core.files import write_whole

STORE = ".cases.sqlite"
EXPORTS = ("results.jsonl", "results.csv", "index.html")
IN_JSON = ("patient", "result", "files")
# As the indexes have them.
CURRENT_RECEIVED = "key GLOB 'node:*' AND NOT superseded AND json_extract(result, '$.source.instance_uid') = ?"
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
    """
    ALTER TABLE cases ADD film TEXT;
    ALTER TABLE cases ADD pixels TEXT DEFAULT '';
    ALTER TABLE cases ADD decoded TEXT DEFAULT '';
    ALTER TABLE cases ADD superseded INTEGER DEFAULT 0;
    ALTER TABLE cases ADD misfiled INTEGER DEFAULT 0;
    ALTER TABLE cases ADD check_pacs INTEGER DEFAULT 0;
    ALTER TABLE cases ADD uptime REAL DEFAULT 0;
    CREATE INDEX cases_by_film ON cases (film);
    CREATE INDEX received_by_uid ON cases (json_extract(result, '$.source.instance_uid'), decoded)
        WHERE key GLOB 'node:*' AND NOT superseded;
    CREATE INDEX cases_by_uids
        ON cases (json_extract(result, '$.source', '$.score'), json_extract(patient, '$.patient_id'));
    ALTER TABLE deliveries ADD tries INTEGER DEFAULT 1;
    ALTER TABLE deliveries ADD refusals INTEGER DEFAULT 0;
    ALTER TABLE deliveries ADD failure TEXT;

    -- Version 1 took a case off the worklist when its file came to hold another film. Those return.
    UPDATE cases SET film = id, superseded = section = 'replaced' AND (stamp = '' OR EXISTS (
        SELECT * FROM cases AS later WHERE later.key = cases.key AND later.section != 'replaced'
            AND later.score = cases.score
            AND json_extract(later.result, '$.source.instance_uid')
                = json_extract(cases.result, '$.source.instance_uid')
    ));
    UPDATE cases SET section = CASE json_extract(result, '$.flagged')
        WHEN 1 THEN 'flagged' WHEN 0 THEN 'not flagged' ELSE 'not assessed' END;
    -- It left deleted results in the queue, and queued nothing while no PACS was named.
    DELETE FROM deliveries WHERE due IS NOT NULL AND file NOT IN (SELECT value FROM cases, json_each(files));
    INSERT OR IGNORE INTO deliveries (file, due, tries) SELECT value, 0, 0 FROM cases, json_each(files)
        WHERE cases.key LIKE 'node:%' AND NOT superseded AND value LIKE '%.lungsdk.dcm';
    """,
)


class Arrival(NamedTuple):
    number: int
    name: str


class Delivery(NamedTuple):
    """It is `due` at some time until it is delivered, or has a `failure`. It then stays, and is not sent again."""

    file: str
    due: float | None
    tries: int  # after the first, the PACS may have it, whatever it answered
    refusals: int
    failure: str | None

    @property
    def is_delivered(self) -> bool:
        return self.due is None and not self.failure


class CaseStore:
    """Every SQL statement is here. It may be used from several threads."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.RLock()
        if not (folder / STORE).exists():
            if taken := [name for name in EXPORTS if (folder / name).is_file() and (folder / name).stat().st_size]:
                raise LungSDKError(
                    f"{folder} holds a {taken[0]} that lungsdk would replace. Move it, or choose another --out."
                )
            write_whole(folder / STORE, b"")  # SQLite's journals take on this file's permissions
        with self._guarded():
            self._database = sqlite3.connect(folder / STORE, timeout=60, check_same_thread=False, autocommit=True)
            self._database.row_factory = sqlite3.Row
            self._database.executescript("PRAGMA journal_mode = TRUNCATE; PRAGMA secure_delete = ON")
        self._migrate()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is changed within it is kept, or none of it."""
        with self._guarded():
            self._database.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._database.execute("COMMIT")
            finally:
                if self._database.in_transaction:
                    self._database.execute("ROLLBACK")

    # Cases

    def put(self, case: Case) -> None:
        row = vars(case) | {column: json.dumps(getattr(case, column)) for column in IN_JSON}
        self._run(f"REPLACE INTO cases ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values())

    def remove(self, case: Case) -> None:
        self._run("DELETE FROM cases WHERE id = ?", case.id)

    def of_input(self, key: str) -> list[Case]:
        return list(self._cases("key = ?", "rowid", key))

    def has_received(self, instance_uid: str | None) -> bool:
        return bool(self._run(f"SELECT 1 FROM cases WHERE {CURRENT_RECEIVED} LIMIT 1", instance_uid))

    def received_as(self, instance_uid: str | None, decoded: str) -> list[Case]:
        return list(self._cases(f"{CURRENT_RECEIVED} AND decoded = ?", "rowid", instance_uid, decoded))

    def first_with_uids_of(self, case: Case) -> Case | None:
        """The first case that agrees with this one in what DICOM UIDs are derived from."""
        alike = """
            json_extract(result, '$.source', '$.score') = json_extract(?1, '$.source', '$.score')
            AND json_extract(patient, '$.patient_id') = ?2
            AND json_extract(result, '$.model', '$.threshold') = json_extract(?1, '$.model', '$.threshold')
        """
        return next(self._cases(alike, "rowid LIMIT 1", json.dumps(case.result), case.patient["patient_id"]), None)

    def of_film(self, film: str) -> list[Case]:
        return list(self._cases("film = ?", "rowid", film))

    def current(self) -> Iterator[Case]:
        return self._cases("NOT superseded", "json_extract(result, '$.input'), time")

    def section(self, verdict: str) -> Iterator[Case]:
        """Newest first. Flagged cases go by day and then by score, since those of earlier days have been seen."""
        order = "date(time, 'unixepoch', 'localtime') DESC, score DESC" if verdict == "flagged" else "time DESC"
        return self._cases("NOT superseded AND section = ?", order, verdict)

    def superseded(self) -> Iterator[Case]:
        return self._cases("superseded", "time DESC")

    def to_check_in_pacs(self) -> list[Case]:
        return list(self._cases("check_pacs", "time DESC"))

    def section_sizes(self) -> dict[str, int]:
        return dict(self._run("SELECT iif(superseded, 'superseded', section), count(*) FROM cases GROUP BY 1"))

    def pixels_of_several_patients(self) -> set[str]:
        patient = "json_extract(patient, '$.patient_name', '$.patient_id')"
        current = "FROM cases WHERE NOT superseded AND pixels != '' AND section != 'not assessed'"
        return {row[0] for row in self._run(f"SELECT pixels {current} GROUP BY 1 HAVING count(DISTINCT {patient}) > 1")}

    def received_before(self, uptime: float) -> Iterator[Case]:
        return self._cases("NOT superseded AND uptime < ? AND key LIKE ?", "uptime", uptime, f"{RECEIVED}%")

    # Films that the node has acknowledged, and not yet assessed

    def add_arrival(self, name: str) -> None:
        self._run("INSERT INTO arrivals (name) VALUES (?)", name)

    def next_arrival(self) -> Arrival | None:
        """Strictly in order, so that a correction is never undone by the film that it corrects."""
        return next((Arrival(*row) for row in self._run("SELECT number, name FROM arrivals ORDER BY 1 LIMIT 1")), None)

    def remove_arrival(self, arrival: Arrival) -> None:
        self._run("DELETE FROM arrivals WHERE number = ?", arrival.number)

    def arrivals_waiting(self) -> set[str]:
        return {name for (name,) in self._run("SELECT name FROM arrivals")}

    # Objects for the PACS

    def add_delivery(self, file: str) -> None:
        self._run("INSERT OR IGNORE INTO deliveries (file, due, tries) VALUES (?, 0, 0)", file)

    def update_delivery(self, delivery: Delivery) -> bool:
        """False if it has been withdrawn meanwhile."""
        changes = "due = ?2, tries = ?3, refusals = ?4, failure = ?5"
        return bool(self._run(f"UPDATE deliveries SET {changes} WHERE file = ?1 RETURNING file", *delivery))

    def remove_delivery(self, file: str) -> None:
        self._run("DELETE FROM deliveries WHERE file = ?", file)

    def deliveries(self, files: list[str]) -> list[Delivery]:
        return self._deliveries("file IN (SELECT value FROM json_each(?))", json.dumps(files))

    def deliveries_due(self, now: float, latest: float, most: int) -> list[Delivery]:
        """One that is due after `latest` counts too: a PC whose battery is flat wakes from a power cut in the past."""
        return self._deliveries("due <= ? OR due > ? ORDER BY due, rowid LIMIT ?", now, latest, most)

    def undelivered(self) -> list[Delivery]:
        return self._deliveries("due IS NOT NULL OR failure IS NOT NULL")

    def retry_failed_deliveries(self) -> None:
        self._run("UPDATE deliveries SET due = 0, refusals = 0, failure = NULL WHERE failure IS NOT NULL")

    # Facts about the node

    def note(self, **values: object) -> None:
        for name, value in values.items():
            self._run("REPLACE INTO node VALUES (?, ?)", name, value)

    def notes(self) -> dict[str, Any]:
        return dict(self._run("SELECT * FROM node"))

    def _migrate(self) -> None:
        if self._version() > len(MIGRATIONS):
            raise LungSDKError(f"{self.folder} is from a newer lungsdk. Upgrade lungsdk.")
        if self._version() < len(MIGRATIONS):
            with self.transaction():
                for script in MIGRATIONS[self._version() :]:
                    self._database.executescript(script)
                self._run(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _version(self) -> int:
        return self._run("PRAGMA user_version")[0][0]

    def _cases(self, condition: str, order: str, *values: object) -> Iterator[Case]:
        """One at a time, so that a long listing takes little memory and keeps no writer waiting."""
        for (case_id,) in self._run(f"SELECT id FROM cases WHERE {condition} ORDER BY {order}", *values):
            for row in self._run("SELECT * FROM cases WHERE id = ?", case_id):
                yield Case(**dict(row) | {column: json.loads(row[column]) for column in IN_JSON})

    def _deliveries(self, condition: str, *values: object) -> list[Delivery]:
        return [Delivery(*row) for row in self._run(f"SELECT * FROM deliveries WHERE {condition}", *values)]

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._guarded():
            return self._database.execute(statement, values).fetchall()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise LungSDKError(f"Cannot use {self.folder / STORE}: {error}.") from error
