"""What people open: the worklist, a page for each case, and the two result tables."""

import base64
import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import jinja2

from lungsdk.clinic.case import Case
from lungsdk.clinic.examining import Preview
from lungsdk.clinic.heartbeat import HEARTBEAT, SILENT_SECONDS
from lungsdk.clinic.status import Status, problems_of
from lungsdk.clinic.store import CaseStore
from lungsdk.core.files import write_whole, writing_whole
from lungsdk.core.result import NOTICE, Result
from lungsdk.readers.dicom.patient import FIELDS
from lungsdk.writers.text import as_csv, csv_header, printable

VERDICTS = ("flagged", "not assessed", "not flagged")
INLINE_JPEG = "data:image/jpeg;base64,"


def write_case_page(case: Case, preview: Preview | None, folder: Path) -> None:
    """With a `preview`, the marks lie over it and can be hidden."""
    shown = {"film": INLINE_JPEG + base64.b64encode(preview.jpeg).decode(), "size": preview.size} if preview else {}
    page = _page("case.html.jinja").render(case=case, result=Result.from_dict(case.result), **shown)
    write_whole(folder / case.page, page.encode(errors="replace"))


def stored_preview(case: Case, folder: Path) -> bytes | None:
    """The unmarked JPEG in a case's page, which outlasts the stick that its film came on."""
    with suppress(OSError):
        if found := re.search(f'src="{INLINE_JPEG}([^"]+)"', (folder / case.page).read_text("utf-8")):
            return base64.b64decode(found[1])
    return None


def export(store: CaseStore) -> None:
    """The worklist comes first, since on Windows a table that is open in Excel cannot be replaced."""
    with writing_whole(store.folder / "index.html") as page:
        page.writelines(text.encode(errors="replace") for text in _worklist(store))
    with writing_whole(store.folder / "results.jsonl") as lines, writing_whole(store.folder / "results.csv") as table:
        table.write(f"{csv_header(*FIELDS)}\r\n".encode("utf-8-sig"))  # the mark tells Excel that it is UTF-8
        for case in store.current():
            lines.write(f"{json.dumps(case.result)}\n".encode())
            table.write(f"{as_csv(Result.from_dict(case.result), *case.patient.values())}\r\n".encode(errors="replace"))


def templates(*packages: str) -> jinja2.Environment:
    """Ours, and those of `packages`, which build on them."""
    loaders = [jinja2.PackageLoader(package) for package in (*packages, "lungsdk.clinic")]
    pages = jinja2.Environment(loader=jinja2.ChoiceLoader(loaders), autoescape=True, auto_reload=False)
    pages.filters["clock"] = lambda seconds: time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
    pages.filters["printable"] = printable
    pages.globals["notice"] = NOTICE
    return pages


@cache
def _page(name: str) -> jinja2.Template:
    return templates().get_template(name)


def _worklist(store: CaseStore) -> Iterator[str]:
    counts = store.section_sizes()
    sections = [{"name": name, "count": counts.get(name, 0), "cases": store.section(name)} for name in VERDICTS]
    if "superseded" in counts:
        sections.append({"name": "superseded", "count": counts["superseded"], "cases": store.superseded()})
    return _page("index.html.jinja").generate(
        sections=sections,
        status=Status.of(store),
        problems_of=partial(problems_of, store),
        heartbeat={"file": HEARTBEAT, "silent_seconds": SILENT_SECONDS},
        now=time.time(),
    )
