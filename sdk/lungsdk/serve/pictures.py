"""A case's film or slices, made from its input when they are asked for, and only if that is still the same one."""

import io
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from PIL import Image

from lungsdk.api import Model
from lungsdk.api.worker import Worker
from lungsdk.clinic.case import RECEIVED, Case
from lungsdk.clinic.examining import is_unchanged
from lungsdk.clinic.inbox import received_file
from lungsdk.clinic.pages import stored_preview
from lungsdk.core.errors import Refusal
from lungsdk.core.files import PICTURE_SUFFIX
from lungsdk.core.result import Result
from lungsdk.readers.ct import read_volume
from lungsdk.readers.film import read_picture
from lungsdk.writers.pictures import as_png, shown
from lungsdk.writers.slices import AxialSlices, Place

FILMS_KEPT = 6
GONE = Refusal("file_not_found", "The input is no longer where it was, or has changed")


@dataclass(frozen=True)
class Original:
    """Where a case's input may lie, and how to know it."""

    places: tuple[Path, ...]
    stamp: str
    content: str
    series: str | None

    @classmethod
    def of(cls, case: Case, folder: Path) -> "Original":
        if case.is_received:
            places: tuple[Path, ...] = (received_file(folder, case.key.removeprefix(RECEIVED)),)
        else:  # format 1 has only the name as it was typed, and a stick may have another letter by now
            places = (Path(case.path or case.result["input"]), folder.resolve().parent / case.result["input"])
        return cls(places, case.stamp, case.content, (case.result["source"] or {}).get("series_uid"))

    def file(self) -> Path:
        for place in self.places:
            if is_unchanged(str(place), self.stamp, self.content):
                return place
        raise GONE


@dataclass(frozen=True)
class FilmPicture:
    data: bytes
    size: tuple[int, int]  # of the film itself, in whose pixels the marks are
    is_whole: bool = True


@dataclass(frozen=True)
class Scan:
    slices: int
    size: tuple[int, int]
    places: list[Place]  # of the findings


class Pictures:
    """Each method raises `Refusal` with the reason that there is no picture."""

    def __init__(self, worker: Worker, folder: Path) -> None:
        self._worker, self._folder = worker, folder
        self._whole_film = lru_cache(FILMS_KEPT)(lambda *arguments: worker.run(_film, *arguments))

    def film(self, case: Case) -> FilmPicture:
        try:
            return self._whole_film(Original.of(case, self._folder), "window" in case.result.get("corrections", []))
        except Refusal:
            if not (preview := stored_preview(case, self._folder)):
                raise
        marked = self.views(case)
        with Image.open(marked[0] if marked else io.BytesIO(preview)) as full_sized:
            return FilmPicture(preview, full_sized.size, is_whole=False)

    def views(self, case: Case) -> list[Path]:
        """The marked pictures that were stored with the result."""
        return [path for file in case.files if file.endswith(PICTURE_SUFFIX) and (path := self._folder / file).exists()]

    def scan(self, case: Case) -> Scan:
        positions = [finding.position for finding in Result.from_dict(case.result).findings]
        return self._worker.run(_scan, Original.of(case, self._folder), positions)

    def slice(self, case: Case, number: int, window: str) -> bytes:
        return self._worker.run(_slice, Original.of(case, self._folder), number, window)


# These run in the worker process.


def _film(model: Model, original: Original, unwindowed: bool) -> FilmPicture:
    picture = shown(read_picture(original.file(), unwindowed))
    return FilmPicture(as_png(picture), picture.size)


def _scan(model: Model, original: Original, positions: list[list[float]]) -> Scan:
    slices = _slices(original)
    return Scan(slices.count, slices.size, list(map(slices.place_of, positions)))


def _slice(model: Model, original: Original, number: int, window: str) -> bytes:
    return as_png(_slices(original).picture(number, window))


@lru_cache(1)
def _slices(original: Original) -> AxialSlices:
    if not original.series:
        return AxialSlices(read_volume(original.file()))
    for place in original.places:
        with suppress(Refusal):
            return AxialSlices(read_volume(place, original.series))
    raise GONE
