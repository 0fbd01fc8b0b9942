"""What clinicians said of each film, and who opened it. Nothing here is ever changed or deleted."""

import json
import time
from typing import NamedTuple

from lungsdk.clinic.case import Case
from lungsdk.clinic.store.database import Database, case_from
from lungsdk.clinic.store.worklist import Worklist

NODULE, NO_NODULE, UNSURE, RETAKEN = FINDINGS = ("nodule", "no nodule", "unsure", "retaken")
SAME_VISIT_SECONDS = 300
MOST_OPENINGS = 100


class Read(NamedTuple):
    finding: str
    referred: bool
    note: str
    reader: str
    time: float


class Opening(NamedTuple):
    reader: str
    time: float


class Reads:
    def __init__(self, database: Database, worklist: Worklist) -> None:
        self._database, self._run, self._worklist = database, database.run, worklist

    def add(self, case: Case, read: Read) -> None:
        """`case` is what the reader had before them, which a newer result may have superseded meanwhile."""
        with self._database.transaction():
            seen = (case.film, json.dumps(case.patient), case.section)
            self._run("INSERT INTO reads VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", *seen, *read)
            for row in self._run("SELECT * FROM cases WHERE film = ? AND NOT superseded", case.film):
                self._worklist.update(case_from(row))

    def of(self, case: Case) -> list[Read]:
        """The latest first."""
        statement = f"SELECT {', '.join(Read._fields)} FROM reads WHERE film = ? ORDER BY number DESC"
        return [Read(*row) for row in self._run(statement, case.film)]

    def under_this_patient(self, case: Case) -> Read | None:
        """The latest that was made under the details that the case has now."""
        statement = f"SELECT {', '.join(Read._fields)} FROM reads WHERE film = ? AND patient = ? ORDER BY number DESC"
        return next((Read(*row) for row in self._run(statement, case.film, json.dumps(case.patient))), None)

    def labelled(self, since: str = "") -> list[tuple[Case, str, bool]]:
        """Each assessed film whose latest read is sure: its case, its day, and whether it has a nodule."""
        statement = """
            SELECT cases.*, day, finding FROM (SELECT film, finding, max(number) FROM reads GROUP BY film)
            CROSS JOIN cases USING (film) JOIN worklist ON case_id = cases.id
            WHERE finding IN (?, ?) AND section != 'not assessed' AND day >= ?
        """
        rows = self._run(statement, NODULE, NO_NODULE, since)
        return [(case_from(row), row["day"], row["finding"] == NODULE) for row in rows]

    def opened(self, case: Case, reader: str) -> None:
        lately = "SELECT 1 FROM openings WHERE film = ? AND reader = ? AND time BETWEEN ?3 - ?4 AND ?3"
        if not self._run(lately, case.film, reader, time.time(), SAME_VISIT_SECONDS):
            self._run("INSERT INTO openings VALUES (?, ?, ?)", case.film, reader, time.time())

    def openings(self, case: Case) -> list[Opening]:
        statement = "SELECT reader, time FROM openings WHERE film = ? ORDER BY rowid DESC LIMIT ?"
        return [Opening(*row) for row in self._run(statement, case.film, MOST_OPENINGS)]
