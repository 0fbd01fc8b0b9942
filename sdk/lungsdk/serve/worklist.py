"""The list. A search is posted, so that no name or id goes into a URL."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from lungsdk.clinic.status import problems_of
from lungsdk.clinic.store import CaseStore
from lungsdk.clinic.store.worklist import Entry, Filter, State
from lungsdk.serve.site import page, site_of

PAGE_ROWS = 100
# In the view of all states. A few of the sample at a time ask little of a busy reader.
FIRST_ROWS = {State.FLAGGED: 100, State.RETAKE: 50, State.SAMPLE: 5, State.NOT_FLAGGED: 20, State.READ: 10}


@dataclass(frozen=True)
class Section:
    state: State
    entries: list[Entry]
    count: int


def filter_of(request: Request) -> Filter:
    state, day = request.query_params.get("state"), request.query_params.get("day")
    try:
        return Filter(State[state.upper()] if state else None, date.fromisoformat(day).isoformat() if day else None)
    except (KeyError, ValueError) as error:
        raise HTTPException(400, "There is no such state or day.") from error


def query_for(state: State | None, day: str | None, page: int = 1) -> str:
    values = {"state": state and state.name.lower(), "day": day, "page": page > 1 and page}
    query = urlencode({name: value for name, value in values.items() if value})
    return f"?{query}" if query else ""


async def _worklist(request: Request) -> Response:
    search = str((await request.form(max_files=0)).get("search", "")).strip()
    name = "rows.html.jinja" if request.url.path == "/rows" else "worklist.html.jinja"
    return await run_in_threadpool(lambda: page(request, name, **_listed(request, search)))


def _listed(request: Request, search: str) -> dict[str, Any]:
    site, chosen, number = site_of(request), filter_of(request), request.query_params.get("page", "1")
    page_number = int(number) if number.isdecimal() and len(number) < 7 and int(number) else 1
    counts = site.store.worklist.counts(chosen.day)
    sections = _found(site.store, chosen, search) if search else _sections(site.store, chosen, counts, page_number)
    return site.banner() | {
        "chosen": chosen,
        "search": search,
        "counts": counts,
        "sections": sections,
        "page": page_number,
        "page_rows": PAGE_ROWS,
        "query_for": query_for,
        "problems_of": partial(problems_of, site.store),
        "read_of": site.store.reads.under_this_patient,
    }


def _sections(store: CaseStore, chosen: Filter, counts: dict[State, int], page_number: int) -> list[Section]:
    if chosen.state:
        entries = store.worklist.entries(chosen.state, chosen.day, PAGE_ROWS, (page_number - 1) * PAGE_ROWS)
        return [Section(chosen.state, entries, counts[chosen.state])]
    return [
        Section(state, store.worklist.entries(state, chosen.day, most), counts[state])
        for state, most in FIRST_ROWS.items()
        if counts[state] or state is State.FLAGGED
    ]


def _found(store: CaseStore, chosen: Filter, search: str) -> list[Section]:
    found = sorted(store.worklist.search(search, chosen, PAGE_ROWS), key=lambda entry: entry.day, reverse=True)
    by_state = {state: [entry for entry in found if entry.state is state] for state in chosen.states}
    return [Section(state, entries, len(entries)) for state, entries in by_state.items() if entries]


def _banner(request: Request) -> Response:
    return page(request, "banner.html.jinja", **site_of(request).banner())


ROUTES = [
    Route("/", _worklist, methods=["GET", "POST"]),
    Route("/rows", _worklist, methods=["POST"]),
    Route("/banner", _banner),
]
