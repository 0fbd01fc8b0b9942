"""One case: its page, its pictures and its reads."""

import logging
import time
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import Route

from lungsdk.clinic.case import Case
from lungsdk.clinic.status import problems_of
from lungsdk.clinic.store.reads import FINDINGS, Read
from lungsdk.core.errors import LungSDKError, Refusal
from lungsdk.core.result import Result
from lungsdk.serve.access import reader_of
from lungsdk.serve.pictures import Pictures
from lungsdk.serve.site import page, site_of
from lungsdk.serve.worklist import filter_of, query_for
from lungsdk.writers.slices import WINDOWS_HU

LONGEST_NOTE, LONGEST_NAME = 2000, 64

log = logging.getLogger("lungsdk")


def _opened(request: Request) -> Case:
    store = site_of(request).store
    if not (case := store.get(request.path_params["id"])):
        raise HTTPException(404, "There is no such case. It may have been deleted.")
    try:
        store.reads.opened(case, reader_of(request))
    except LungSDKError as error:  # a full disk must not keep a clinician from a flagged film
        log.error("That a case was opened could not be recorded. %s", error)
    return case


def _case_page(request: Request) -> Response:
    site, case, chosen = site_of(request), _opened(request), filter_of(request)
    store, result = site.store, Result.from_dict(case.result)
    history, others = store.of_film(case.film), store.worklist.of_same_patient(case)
    return page(
        request,
        "viewer.html.jinja",
        **site.banner(),
        **_shown(site.pictures, case),
        case=case,
        result=result,
        views=[f"/cases/{case.id}/views/{number}" for number in range(len(site.pictures.views(case)))],
        problems=problems_of(store, case),
        current=next((each for each in history if not each.superseded), None),
        superseded=[each for each in history if each.superseded and each.id != case.id],
        others=others,
        earlier=next((other for other in others if other.taken <= case.taken and not _is_scan(other)), None),
        is_scan=_is_scan,
        reads=store.reads.of(case),
        read=store.reads.under_this_patient(case),
        openings=store.reads.openings(case),
        name=request.session.get("name", ""),
        longest={"note": LONGEST_NOTE, "name": LONGEST_NAME},
        query=query_for(chosen.state, chosen.day),
        previous=store.worklist.neighbour(case, chosen, following=False),
        next=store.worklist.neighbour(case, chosen, following=True),
    )


def _is_scan(case: Case) -> bool:
    return any(finding.position for finding in Result.from_dict(case.result).findings)


def _shown(pictures: Pictures, case: Case) -> dict[str, Any]:
    try:
        return {"scan": pictures.scan(case), "windows": WINDOWS_HU} if _is_scan(case) else {"film": pictures.film(case)}
    except Refusal as refusal:
        return {"no_picture": refusal.cause}


def _film(request: Request) -> Response:
    film = site_of(request).pictures.film(_opened(request))
    return Response(film.data, media_type="image/png" if film.is_whole else "image/jpeg")


def _view(request: Request) -> Response:
    for path in site_of(request).pictures.views(_opened(request))[request.path_params["number"] :]:
        return FileResponse(path)
    raise HTTPException(404, "There is no such picture.")


def _slice(request: Request) -> Response:
    if (window := request.query_params.get("window", "lung")) not in WINDOWS_HU:
        raise HTTPException(400, "There is no such window.")
    picture = site_of(request).pictures.slice(_opened(request), request.path_params["number"], window)
    return Response(picture, media_type="image/png")


async def _save_read(request: Request) -> Response:
    read = _read_in(await request.form(max_files=0), request.session.get("user"))
    request.session["name"] = read.reader
    case = await run_in_threadpool(_opened, request)
    await run_in_threadpool(site_of(request).store.reads.add, case, read)
    return RedirectResponse(f"/cases/{case.id}", 303)


def _read_in(form: FormData, user: str | None) -> Read:
    finding, note, name = (str(form.get(field, "")).strip() for field in ("finding", "note", "name"))
    note, reader = note.replace("\r\n", "\n"), user or name
    if finding not in FINDINGS:
        raise HTTPException(400, "Choose nodule, no nodule or unsure.")
    if not 0 < len(reader) <= LONGEST_NAME:
        raise HTTPException(400, f"Give your name, in up to {LONGEST_NAME} characters.")
    if len(note) > LONGEST_NOTE:
        raise HTTPException(400, f"The note is longer than {LONGEST_NOTE:,} characters.")
    return Read(finding, "referred" in form, note, reader, time.time())


def _pacs_was_checked(request: Request) -> Response:
    site_of(request).store.pacs_was_checked(_opened(request).id)
    return RedirectResponse("/", 303)


ROUTES = [
    Route("/cases/{id}", _case_page),
    Route("/cases/{id}/film", _film),
    Route("/cases/{id}/views/{number:int}", _view),
    Route("/cases/{id}/slices/{number:int}", _slice),
    Route("/cases/{id}/reads", _save_read, methods=["POST"]),
    Route("/cases/{id}/pacs-checked", _pacs_was_checked, methods=["POST"]),
]
