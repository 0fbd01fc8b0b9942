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

from lungsdk.clinic.casebook import REPLACED, Case, Casebook
from lungsdk.formats import CSV_COLUMNS, as_csv, printable
from lungsdk.outputs import write_whole, writing_whole
from lungsdk.patient import FIELDS
from lungsdk.pictures import NOTICE, screen_sized
from lungsdk.result import Result

# Each section's title and order. A day's cases come before the days before, since those have been seen.
SECTIONS = {
    "flagged": ("Flagged", "date(time, 'unixepoch', 'localtime') DESC, score DESC"),
    "not assessed": ("Not assessed", "time DESC"),
    "not flagged": ("Not flagged", "time DESC"),
    REPLACED: ("Earlier results of inputs that have changed", "time DESC"),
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


def export(book: Casebook) -> None:
    """The worklist comes first, since on Windows a table that is open in Excel cannot be replaced."""
    with writing_whole(book.folder / "index.html") as page:
        page.writelines(text.encode(errors="replace") for text in _worklist(book))
    with writing_whole(book.folder / "results.jsonl") as lines, writing_whole(book.folder / "results.csv") as table:
        table.write(
            f"{','.join([*CSV_COLUMNS, *FIELDS])}\r\n".encode("utf-8-sig")
        )  # the mark tells Excel that it is UTF-8
        for case in book.cases("section != ?", "json_extract(result, '$.input')", REPLACED):
            lines.write(f"{json.dumps(case.result)}\n".encode())
            table.write(f"{as_csv(Result.from_dict(case.result), *case.patient.values())}\r\n".encode(errors="replace"))


def _worklist(book: Casebook) -> Iterator[str]:
    counts = dict(book.run("SELECT section, count(*) FROM cases GROUP BY section"))
    sections = [
        {"name": name, "title": title, "count": counts.get(name, 0), "cases": book.cases("section = ?", order, name)}
        for name, (title, order) in SECTIONS.items()
        if name != REPLACED or name in counts
    ]
    if node := dict(book.run("SELECT * FROM node")):
        node["to_assess"] = book.run("SELECT count(DISTINCT name) FROM arrivals")[0][0]
        node["to_send"] = book.run("SELECT count(*) FROM deliveries WHERE due IS NOT NULL")[0][0]
    return _pages().get_template("index.html.jinja").generate(sections=sections, node=node, now=time.time())


@cache
def _pages() -> jinja2.Environment:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True, auto_reload=False)
    pages.filters["clock"] = lambda seconds: time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
    pages.filters["printable"] = printable
    pages.globals["notice"] = NOTICE
    return pages
