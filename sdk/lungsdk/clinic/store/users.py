"""Who may sign in to the served worklist from another machine."""

from typing import NamedTuple

from lungsdk.clinic.store.database import Database


class User(NamedTuple):
    name: str
    password_hash: str


class Users:
    def __init__(self, database: Database) -> None:
        self._run = database.run

    def put(self, user: User) -> None:
        self._run("REPLACE INTO users VALUES (?, ?)", *user)

    def remove(self, name: str) -> bool:
        return bool(self._run("DELETE FROM users WHERE name = ? RETURNING name", name))

    def get(self, name: str) -> User | None:
        return next((User(*row) for row in self._run("SELECT * FROM users WHERE name = ?", name)), None)

    def names(self) -> list[str]:
        return [name for (name,) in self._run("SELECT name FROM users ORDER BY name")]
