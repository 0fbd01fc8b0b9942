"""Named users' passwords, which are kept only as salted hashes."""

import hashlib
import secrets
import threading
import time
import unicodedata

from lungsdk.clinic.store.users import User, Users
from lungsdk.core.errors import LungSDKError

SHORTEST = 10
FREE_TRIES, PAUSE_SECONDS = 5, 30
SCRYPT = {"n": 2**15, "r": 8, "p": 3, "maxmem": 2**26}


def new_user(name: str, password: str) -> User:
    if not (name.strip() and name.isprintable() and len(name) <= 64):
        raise LungSDKError("A user's name has 1 to 64 printable characters.")
    if len(password) < SHORTEST:
        raise LungSDKError(f"A password has at least {SHORTEST} characters.")
    return User(name.strip(), _hashed(password, secrets.token_hex(16)))


class PasswordCheck:
    """After a few wrong passwords, a name gets one try in each pause."""

    def __init__(self, users: Users) -> None:
        self._users, self._one_at_a_time = users, threading.Lock()
        self._failures: dict[str, tuple[int, float]] = {}  # how many, and when the last was

    def user(self, name: str, password: str) -> User | None:
        with self._one_at_a_time:
            user = self._users.get(name.strip())
            stored = user.password_hash if user else ":"  # an unknown name takes as long as a known one
            is_right = secrets.compare_digest(_hashed(password, stored.partition(":")[0]), stored)
            if not user:
                return None
            count, last = self._failures.get(user.name, (0, 0))
            if count >= FREE_TRIES and time.monotonic() < last + PAUSE_SECONDS:
                return None
            self._failures[user.name] = (0 if is_right else count + 1, time.monotonic())
            return user if is_right else None


def _hashed(password: str, salt: str) -> str:
    typed = unicodedata.normalize("NFKC", password).encode(errors="replace")
    return f"{salt}:{hashlib.scrypt(typed, salt=salt.encode(), **SCRYPT).hex()}"
