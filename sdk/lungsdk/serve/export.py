"""The reads as a data set for `evaluate` and `train`: a zip of the films' own files, and a manifest."""

import csv
import io
import zipfile
from collections.abc import Buffer, Iterator

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from lungsdk.api import Model
from lungsdk.clinic.case import Case
from lungsdk.clinic.sampling import weights_of
from lungsdk.core.errors import Refusal
from lungsdk.core.identity import derived_id
from lungsdk.datasets.films import STANDS_FOR
from lungsdk.serve.access import reader_of
from lungsdk.serve.pictures import Original
from lungsdk.serve.site import Site, site_of


class Pipe(io.RawIOBase):
    """Holds what is written only until it is taken, so that a large export takes little memory."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Buffer) -> int:
        self._parts.append(bytes(data))
        return len(self._parts[-1])

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def _zipped(site: Site, reader: str) -> Iterator[bytes]:
    store, pipe = site.store, Pipe()
    kept: list[tuple[Case, str, bool]] = []
    left_out: list[str] = []
    with zipfile.ZipFile(pipe, "w") as archive:
        for case, _, has_nodule in store.reads.labelled():
            try:
                suffix, data = site.models.default.run(_file_of, Original.of(case, store.folder))
            except Refusal:
                left_out.append(case.id)
                continue
            store.reads.opened(case, f"{reader}, in an export")
            kept.append((case, f"images/{case.id}{suffix}", has_nodule))
            archive.writestr(kept[-1][1], data)
            yield pipe.take()
        archive.writestr("manifest.csv", _manifest(site, kept))
        if left_out:
            reason = "These cases were read, but are not one file, or their file has moved or changed:"
            archive.writestr("left-out.txt", "\n".join([reason, *left_out, ""]))
    yield pipe.take()


def _manifest(site: Site, kept: list[tuple[Case, str, bool]]) -> str:
    weights = weights_of([case for case, *_ in kept], site.store.worklist.tallies(since=""))
    table = io.StringIO()
    rows = csv.writer(table)
    rows.writerow(["file", "label", "patient_id", STANDS_FOR])
    for number, (case, file, has_nodule) in enumerate(kept):
        # An id is a user's text, which a spreadsheet might run or round. All that matters is which films share one.
        patient = "p" + derived_id(case.patient["patient_id"] or case.patient["patient_name"] or case.film)[:16]
        rows.writerow([file, int(has_nodule), patient, "" if weights is None else f"{weights[number]:.4f}"])
    return table.getvalue()


def _file_of(model: Model, original: Original) -> tuple[str, bytes]:
    """In the worker process."""
    path = original.file()
    return path.suffix if path.suffix[1:].isalpha() and path.suffix.isascii() else "", path.read_bytes()


def _export(request: Request) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="reads.zip"'}
    return StreamingResponse(
        _zipped(site_of(request), reader_of(request)), headers=headers, media_type="application/zip"
    )


ROUTES = [Route("/reads.zip", _export)]
