"""The current cases in the order that they are read in. No query here costs more as the store grows."""

import json
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import PureWindowsPath
from typing import NamedTuple

from lungsdk.clinic.case import Case
from lungsdk.clinic.search import indexed_text, search_phrases
from lungsdk.clinic.store.database import Database, case_from
from lungsdk.core.identity import derived_id

ENTRIES = "worklist JOIN cases ON cases.id = case_id"
ORDER = ("state", "day", "priority", "number")  # each from the highest down
MOST_OTHER_FILMS = 50


class State(IntEnum):
    """The most urgent is the highest. The numbers are stored."""

    DELETED = 0  # it is still counted, and nothing says whose it was
    READ = 1
    NOT_FLAGGED = 2
    SAMPLE = 3
    RETAKE = 4
    FLAGGED = 5


@dataclass(frozen=True)
class Filter:
    state: State | None = None
    day: str | None = None

    @property
    def states(self) -> list[State]:
        return [self.state] if self.state else [state for state in reversed(State) if state]


class Entry(NamedTuple):
    case: Case
    state: State
    day: str


class Tally(NamedTuple):
    day: str
    verdict: str
    reason: str
    films: int


class Worklist:
    def __init__(self, database: Database) -> None:
        self._run = database.run

    def fill(self, cases: Iterable[Case]) -> None:
        for case in cases:
            self.update(case)
        if sqlite3.sqlite_version_info >= (3, 42):  # or pieces of a deleted name would stay in the index for a while
            self._run("INSERT INTO worklist_words (worklist_words, rank) VALUES ('secure-delete', 1)")

    def update(self, case: Case) -> None:
        number = self._take_out(case)
        if case.superseded:
            return
        state, day = self._state(case), time.strftime("%Y-%m-%d", time.localtime(case.time))
        priority = case.score if state is State.FLAGGED else case.time
        reason = (case.result["reason"] or {}).get("code", "")
        entry = (number, case.id, state, day, priority, _person(case), case.section, reason)
        ((number,),) = self._run("INSERT INTO worklist VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING number", *entry)
        file_name = "" if case.is_received else PureWindowsPath(case.result["input"] or "").name
        words = indexed_text(*(value for field, value in case.patient.items() if field != "sex"), file_name)
        self._run("INSERT INTO worklist_words (rowid, words) VALUES (?, ?)", number, words)
        self._count(1, state, day, case.section, reason)

    def forget(self, case: Case) -> None:
        for counted in self._run("SELECT day, verdict, reason FROM worklist WHERE case_id = ?", case.id):
            self._take_out(case)
            self._count(1, State.DELETED, *counted)

    def entries(self, state: State, day: str | None, most: int, skip: int = 0) -> list[Entry]:
        chosen = f"SELECT number FROM worklist WHERE state = ?1 AND {_on(day)} {_in_order()} LIMIT ?3 OFFSET ?4"
        return self._entries(f"{ENTRIES} WHERE number IN ({chosen}) {_in_order()}", state, day, most, skip)

    def search(self, text: str, chosen: Filter, most: int) -> list[Entry]:
        """The newest cases in which each word of `text` is found."""
        if not (phrases := search_phrases(text)):
            return []
        return self._entries(
            f"""worklist_words CROSS JOIN worklist ON number = worklist_words.rowid JOIN cases ON cases.id = case_id
            WHERE (?1 IS NULL OR state = ?1) AND {_on(chosen.day)} AND words MATCH ?3
            ORDER BY worklist_words.rowid DESC LIMIT ?4""",
            *(chosen.state, chosen.day, " ".join(f'"{phrase}"' for phrase in phrases), most),
        )

    def counts(self, day: str | None) -> dict[State, int]:
        statement = f"SELECT total(count) FROM tallies WHERE state = ?1 AND {_on(day)}"
        return {state: int(self._run(statement, state, day)[0][0]) for state in Filter().states}

    def tallies(self, since: str) -> list[Tally]:
        statement = "SELECT day, verdict, reason, sum(count) FROM tallies WHERE day >= ? AND count GROUP BY 1, 2, 3"
        return [Tally(*row) for row in self._run(statement, since)]

    def neighbour(self, case: Case, chosen: Filter, following: bool) -> str | None:
        """The id of the case that follows this one in the list, or goes before it."""
        beyond, order = "<" if following else ">", _in_order(following)
        for state, *place in self._run(f"SELECT {', '.join(ORDER)} FROM worklist WHERE case_id = ?", case.id):
            states = sorted(chosen.states, reverse=following)
            for each in (each for each in states if (each <= state if following else each >= state)):
                further = f"(day, priority, number) {beyond} (?3, ?4, ?5)" if each == state else "?5 NOT NULL"
                statement = f"SELECT case_id FROM worklist WHERE state = ?1 AND {_on(chosen.day)} AND {further}"
                for (case_id,) in self._run(f"{statement} {order} LIMIT 1", each, chosen.day, *place):
                    return case_id
        return None

    def of_same_patient(self, case: Case) -> list[Case]:
        """The patient's other films, the latest first."""
        others = f"{ENTRIES} WHERE person = ? AND film != ? ORDER BY number DESC LIMIT ?"
        found = self._entries(others, _person(case), case.film, MOST_OTHER_FILMS)
        return sorted((entry.case for entry in found), key=lambda other: other.taken, reverse=True)

    def _state(self, case: Case) -> State:
        """A read no longer counts once the film is another patient's, or is newly flagged."""
        counting = "SELECT 1 FROM reads WHERE film = ?1 AND patient = ?2 AND (verdict = ?3 OR ?3 != 'flagged')"
        if self._run(counting, case.film, json.dumps(case.patient), case.section):
            return State.READ
        if case.section == "not flagged":
            return State.SAMPLE if case.is_sampled else State.NOT_FLAGGED
        return State.FLAGGED if case.section == "flagged" else State.RETAKE

    def _take_out(self, case: Case) -> int | None:
        statement = "DELETE FROM worklist WHERE case_id = ? RETURNING number, state, day, verdict, reason"
        for number, *counted in self._run(statement, case.id):
            self._run("DELETE FROM worklist_words WHERE rowid = ?", number)
            self._count(-1, *counted)
            return number
        return None

    def _count(self, change: int, *counted: object) -> None:
        statement = "INSERT INTO tallies VALUES (?, ?, ?, ?, ?5) ON CONFLICT DO UPDATE SET count = count + ?5"
        self._run(statement, *counted, change)

    def _entries(self, source: str, *values: object) -> list[Entry]:
        rows = self._run(f"SELECT cases.*, state, day FROM {source}", *values)
        return [Entry(case_from(row), State(row["state"]), row["day"]) for row in rows]


def _on(day: str | None) -> str:
    """A condition on the second value. It is not `?2 IS NULL OR day = ?2`, which no index serves."""
    return "day = ?2" if day else "?2 IS NULL"


def _in_order(descending: bool = True) -> str:
    return "ORDER BY " + ", ".join(f"{column} {'DESC' if descending else 'ASC'}" for column in ORDER)


def _person(case: Case) -> str | None:
    """An id alone is not enough: consoles give strangers the same one, such as 0."""
    patient = case.patient
    witness = patient["birth_date"] or indexed_text(patient["patient_name"]).strip()
    return derived_id(patient["patient_id"], witness) if patient["patient_id"] and witness else None
