"""What people open: the worklist, a page for each case, and the two result tables."""

import base64
import json
import time
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import jinja2

from lungsdk.clinic.case import Case
from lungsdk.clinic.examining import Preview
from lungsdk.clinic.store import CaseStore
from lungsdk.core.files import write_whole, writing_whole
from lungsdk.core.result import NOTICE, Result
from lungsdk.readers.dicom.patient import FIELDS
from lungsdk.writers.text import as_csv, csv_header, printable

VERDICTS = ("flagged", "not assessed", "not flagged")


def write_case_page(case: Case, preview: Preview | None, folder: Path) -> None:
    """With a `preview`, the marks lie over it and can be hidden."""
    shown = {"film": base64.b64encode(preview.jpeg).decode(), "size": preview.size} if preview else {}
    page = _pages().get_template("case.html.jinja").render(case=case, result=Result.from_dict(case.result), **shown)
    write_whole(folder / case.page, page.encode(errors="replace"))


def export(store: CaseStore) -> None:
    """The worklist comes first, since on Windows a table that is open in Excel cannot be replaced."""
    with writing_whole(store.folder / "index.html") as page:
        page.writelines(text.encode(errors="replace") for text in _worklist(store))
    with writing_whole(store.folder / "results.jsonl") as lines, writing_whole(store.folder / "results.csv") as table:
        table.write(f"{csv_header(*FIELDS)}\r\n".encode("utf-8-sig"))  # the mark tells Excel that it is UTF-8
        for case in store.current():
            lines.write(f"{json.dumps(case.result)}\n".encode())
            table.write(f"{as_csv(Result.from_dict(case.result), *case.patient.values())}\r\n".encode(errors="replace"))


def _worklist(store: CaseStore) -> Iterator[str]:
    counts, undelivered = store.section_sizes(), store.undelivered()
    sections = [{"name": name, "count": counts.get(name, 0), "cases": store.section(name)} for name in VERDICTS]
    if "superseded" in counts:
        sections.append({"name": "superseded", "count": counts["superseded"], "cases": store.superseded()})
    failures = {each.file: each.failure for each in undelivered if each.failure}
    if node := store.notes():
        node |= {"to_assess": len(store.arrivals_waiting()), "to_send": len(undelivered) - len(failures)}
    worklist = _pages().get_template("index.html.jinja")
    return worklist.generate(
        sections=sections,
        node=node,
        failures=failures,
        failure_counts=Counter(failures.values()),
        to_check=store.to_check_in_pacs(),
        shared_pixels=store.pixels_of_several_patients(),
        now=time.time(),
    )


@cache
def _pages() -> jinja2.Environment:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True, auto_reload=False)
    pages.filters["clock"] = lambda seconds: time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
    pages.filters["printable"] = printable
    pages.globals["notice"] = NOTICE
    return pages
