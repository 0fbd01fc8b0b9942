"""What can go wrong: faults that stop a call, and reasons that stop one case."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class LungSDKError(Exception):
    """A fault whose message names its cause and is fit to show to a user."""


class BundleError(LungSDKError):
    """A bundle is missing, damaged or too new."""


class EngineError(LungSDKError):
    """The runtime or precision that was asked for cannot be used here."""


class DataError(LungSDKError):
    """A table, data set or run cannot be used as it is."""


class CompileError(LungSDKError):
    """A model cannot be compiled as it was asked."""


# Codes are stable: programs branch on them. docs/inputs.md explains each one.
# The file gives each one's remedy, to the C library too.
READ_ERRORS, NOT_ASSESSED = json.loads(Path(__file__).with_name("reasons.json").read_bytes()).values()


class Refusal(LungSDKError):
    """Why one case has no score. The message is `cause`, then the `remedy`, by default that of `code`."""

    def __init__(self, code: str, cause: str, remedy: str | None = None) -> None:
        super().__init__(code, cause, remedy)
        self.code, self.cause = code, cause
        self.source: dict[str, str | None] | None = None  # the DICOM UIDs, once a reader knows them
        self.status = "error" if code in READ_ERRORS else "not_assessed"
        self.message = f"{cause}. {remedy or READ_ERRORS.get(code) or NOT_ASSESSED[code]}"

    def __str__(self) -> str:
        return self.message


def as_refusal(error: Exception) -> Refusal:
    """For whatever else stops one case. The error's own message is dropped, since it can quote a patient's name."""
    return (
        error
        if isinstance(error, Refusal)
        else Refusal("corrupt_file", f"Assessing it failed ({type(error).__name__})")
    )


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a missing library into a message that names the `extra` which brings it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise LungSDKError(
            f'{purpose} needs {error.name}. In a clone of lungsdk, run: pip install ".[{extra}]" (see docs/runtimes.md)'
        ) from error


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turn whatever a parser or decoder raises into a refusal.

    Their own messages are dropped because they can quote the file, and with it a patient's name.
    """
    try:
        yield
    except LungSDKError:
        raise
    except (FileNotFoundError, NotADirectoryError) as error:
        raise Refusal("file_not_found", "There is no such file") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise Refusal("unreadable_file", f"The file cannot be read: {error.strerror}") from error
        raise Refusal("corrupt_file", "The file is damaged or cut short") from error
