"""One result as it is filed, and telling whether another is of the same film."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lungsdk.core.files import DICOM_SUFFIX
from lungsdk.core.result import Result

RECEIVED = "node:"  # starts the key of a case that the node was sent
SAMPLE_ONE_IN = 10


@dataclass(frozen=True, kw_only=True)
class Case:
    """A film has one current case. A new result or a correction supersedes it, and both are kept."""

    id: str
    key: str  # stands for the input: its whole path, and any points
    stamp: str  # the file's size and times, which spare reading it again
    content: str  # the file's hash, or for a case that is not one file, its answer
    time: float
    section: str  # the verdict
    score: float | None
    patient: dict[str, str]
    result: dict[str, Any]
    files: list[str]  # within the folder
    film: str  # the id of this film's first case
    pixels: str = ""  # the hash of its pixel data, where that is known
    decoded: str = ""  # and that of the decoded pixels, once another film has had its UID
    superseded: bool = False
    misfiled: bool = False  # its patient's details were corrected later
    check_pacs: bool = False  # and by then, its DICOM results may have reached a PACS
    uptime: float = 0  # how long the node had run when it last got this film
    path: str = ""  # where a batch found the input, in full

    @property
    def page(self) -> str:
        return f"cases/{self.id}.html"

    @property
    def dicom_files(self) -> list[str]:
        return [file for file in self.files if file.endswith(DICOM_SUFFIX)]

    @property
    def is_received(self) -> bool:
        return self.key.startswith(RECEIVED)

    @property
    def is_unreadable(self) -> bool:
        return self.result["status"] == "error"

    @property
    def is_sampled(self) -> bool:
        """Whether it is offered for reading even if it is not flagged. A hash is as good as a draw, and stays put."""
        return int(self.film[:8], 16) % SAMPLE_ONE_IN == 0

    @property
    def taken(self) -> tuple[str, float]:
        """For putting one patient's films in order."""
        return self.patient["study_date"], self.time

    @property
    def instance_uid(self) -> str | None:
        return (self.result["source"] or {}).get("instance_uid")

    @property
    def owner(self) -> tuple[object, ...]:
        """Where a PACS files its results. A change in this is a correction."""
        return self.patient, (self.result["source"] or {}).get("study_uid")

    @property
    def settings(self) -> tuple[str, float]:
        return self.result["model"]["digest"], self.result["threshold"]

    @property
    def answer(self) -> tuple[object, ...]:
        result = Result.from_dict(self.result)
        parts = {name: part.score for name, part in (result.parts or {}).items()}
        return result.reason, result.score, result.findings, result.classes, parts

    def restored(self, name: str | None, folder: Path) -> Result:
        """As the command now names the input and the folder."""
        files = [str(folder / file) for file in self.files]
        return Result.from_dict(self.result | {"input": name, "files": files})


def is_same_film(old: Case, new: Case) -> bool:
    """For two cases of one input. In doubt they are two films, so that neither patient leaves the worklist."""
    if not new.pixels:  # points, a mask or a row
        if (old.result["source"] or {}).get("series_uid"):
            return old.result["source"] == new.result["source"] and (old.owner == new.owner or old.answer == new.answer)
        return old.owner == new.owner and (old.settings != new.settings or old.answer == new.answer)
    if old.content == new.content:
        return True
    if old.pixels:
        return (old.pixels, old.instance_uid) == (new.pixels, new.instance_uid)
    # Format 1 kept no hash of the pixels. Two films all but never have one score and the same marks.
    return bool(old.instance_uid and old.score) and (old.instance_uid, old.answer) == (new.instance_uid, new.answer)
