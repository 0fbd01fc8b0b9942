"""What people open: the worklist, a page for each case, and the two result tables."""

import base64
import io
import json
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from lungsdk.clinic.store import REPLACED, Case, CaseStore
from lungsdk.core.files import write_whole, writing_whole
from lungsdk.core.result import NOTICE, Result
from lungsdk.readers.dicom.patient import FIELDS
from lungsdk.writers.pictures import screen_sized
from lungsdk.writers.text import CSV_COLUMNS, as_csv, printable

SECTIONS = {
    "flagged": "Flagged",
    "not assessed": "Not assessed",
    "not flagged": "Not flagged",
    REPLACED: "Earlier results of inputs that have changed",
}


def write_case_page(case: Case, film: Image.Image | None, folder: Path) -> None:
    """With an unmarked `film`, the marks lie over it and can be hidden."""
    shown: dict[str, Any] = {}
    if film:
        encoded = io.BytesIO()
        screen_sized(film).save(encoded, "JPEG", quality=88)
        shown = {"film": base64.b64encode(encoded.getvalue()).decode(), "size": film.size}
    page = _pages().get_template("case.html.jinja").render(case=case, result=Result.from_dict(case.result), **shown)
    write_whole(folder / case.page, page.encode(errors="replace"))


def export(store: CaseStore) -> None:
    """The worklist comes first, since on Windows a table that is open in Excel cannot be replaced."""
    with writing_whole(store.folder / "index.html") as page:
        page.writelines(text.encode(errors="replace") for text in _worklist(store))
    with writing_whole(store.folder / "results.jsonl") as lines, writing_whole(store.folder / "results.csv") as table:
        table.write(
            f"{','.join([*CSV_COLUMNS, *FIELDS])}\r\n".encode("utf-8-sig")
        )  # the mark tells Excel that it is UTF-8
        for case in store.current_cases():
            lines.write(f"{json.dumps(case.result)}\n".encode())
            table.write(f"{as_csv(Result.from_dict(case.result), *case.patient.values())}\r\n".encode(errors="replace"))


def _worklist(store: CaseStore) -> Iterator[str]:
    counts = store.section_sizes()
    sections = [
        {"name": name, "title": title, "count": counts.get(name, 0), "cases": store.section(name)}
        for name, title in SECTIONS.items()
        if name != REPLACED or name in counts
    ]
    if node := store.notes():
        node |= {"to_assess": store.arrivals_waiting(), "to_send": len(store.undelivered())}
    return _pages().get_template("index.html.jinja").generate(sections=sections, node=node, now=time.time())


@cache
def _pages() -> jinja2.Environment:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True, auto_reload=False)
    pages.filters["clock"] = lambda seconds: time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
    pages.filters["printable"] = printable
    pages.globals["notice"] = NOTICE
    return pages
