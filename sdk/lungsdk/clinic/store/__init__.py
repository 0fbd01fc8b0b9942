"""The record of a folder's cases. It is one SQLite file, so a power cut leaves each change whole or absent."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lungsdk.clinic.case import RECEIVED, Case
from lungsdk.clinic.store.database import IN_JSON, Database, case_from
from lungsdk.clinic.store.migrations import MIGRATIONS, WITH_WORKLIST
from lungsdk.clinic.store.reads import Reads
from lungsdk.clinic.store.users import Users
from lungsdk.clinic.store.worklist import Worklist
from lungsdk.core.errors import LungSDKError
from lungsdk.core.files import write_whole

STORE = ".cases.sqlite"
EXPORTS = ("results.jsonl", "results.csv", "index.html")
# As the indexes have them.
CURRENT_RECEIVED = "key GLOB 'node:*' AND NOT superseded AND json_extract(result, '$.source.instance_uid') = ?"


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
    """Every SQL statement is in this package. It may be used from several threads."""

    def __init__(self, folder: Path) -> None:
        if not (folder / STORE).exists():
            if taken := [name for name in EXPORTS if (folder / name).is_file() and (folder / name).stat().st_size]:
                raise LungSDKError(
                    f"{folder} holds a {taken[0]} that lungsdk would replace. Move it, or choose another --out."
                )
            write_whole(folder / STORE, b"")  # SQLite's journals take on this file's permissions
        self.folder, self._database = folder, Database(folder / STORE)
        self._run, self.transaction, self.close = self._database.run, self._database.transaction, self._database.close
        self.worklist, self.users = Worklist(self._database), Users(self._database)
        self.reads = Reads(self._database, self.worklist)
        self._migrate()

    # Cases

    def put(self, case: Case) -> None:
        row = vars(case) | {column: json.dumps(getattr(case, column)) for column in IN_JSON}
        with self.transaction():
            self._run(f"REPLACE INTO cases ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values())
            self.worklist.update(case)

    def remove(self, case: Case) -> None:
        with self.transaction():
            self._run("DELETE FROM cases WHERE id = ?", case.id)
            self.worklist.forget(case)

    def get(self, case_id: str) -> Case | None:
        return next(self._cases("id = ?", "id", case_id), None)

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

    def pacs_was_checked(self, case_id: str) -> None:
        self._run("UPDATE cases SET check_pacs = 0 WHERE id = ?", case_id)

    def section_sizes(self) -> dict[str, int]:
        return dict(self._run("SELECT iif(superseded, 'superseded', section), count(*) FROM cases GROUP BY 1"))

    def is_under_another_patient(self, case: Case) -> bool:
        """Whether the same pixels have a current result under another name or id."""
        if not case.pixels or case.result["reason"]:
            return False
        who = "'$.patient_name', '$.patient_id'"
        # The newest few are enough, and keep a folder of copies of one film from costing their square.
        others = "SELECT patient FROM cases WHERE NOT superseded AND pixels = ? ORDER BY rowid DESC LIMIT 8"
        differing = f"SELECT 1 FROM ({others}) WHERE json_extract(patient, {who}) != json_extract(?, {who})"
        return bool(self._run(differing, case.pixels, json.dumps(case.patient)))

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

    def deliveries_waiting(self) -> int:
        return self._run("SELECT count(*) FROM deliveries WHERE due IS NOT NULL")[0][0]

    def failure_counts(self) -> dict[str, int]:
        return dict(self._run("SELECT failure, count(*) FROM deliveries WHERE failure IS NOT NULL GROUP BY 1"))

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
                version = self._version()  # another process may have been quicker
                for script in MIGRATIONS[version:]:
                    self._database.run_script(script)
                if version < WITH_WORKLIST:
                    self.worklist.fill(self._cases("NOT superseded", "time"))
                self._run(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _version(self) -> int:
        return self._run("PRAGMA user_version")[0][0]

    def _cases(self, condition: str, order: str, *values: object) -> Iterator[Case]:
        """One at a time, so that a long listing takes little memory and keeps no writer waiting."""
        for (case_id,) in self._run(f"SELECT id FROM cases WHERE {condition} ORDER BY {order}", *values):
            yield from map(case_from, self._run("SELECT * FROM cases WHERE id = ?", case_id))

    def _deliveries(self, condition: str, *values: object) -> list[Delivery]:
        return [Delivery(*row) for row in self._run(f"SELECT * FROM deliveries WHERE {condition}", *values)]
