"""`POST /v1/assess` and the health check. Nothing that is posted is kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from anyio import CapacityLimiter, to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from lungsdk.api.worker import Worker
from lungsdk.core.errors import LungSDKError
from lungsdk.core.limits import MAX_UPLOADS
from lungsdk.core.version import VERSION
from lungsdk.serve.openapi import description
from lungsdk.serve.site import site_of
from lungsdk.tables.points import parse_point
from lungsdk.tasks.base import CaseKind
from lungsdk.writers.text import FORMATS


class Api:
    def __init__(self, threads: int) -> None:
        self._in_hand = 0
        self._turns = CapacityLimiter(threads)  # so that a long queue takes none of the pages' threads
        self.routes = [
            Route("/v1/assess", self._assess, methods=["POST"]),
            Route("/v1/health", self._health),
            Route("/v1/openapi.json", lambda request: JSONResponse(description())),
        ]

    async def _health(self, request: Request) -> Response:
        queue = {"in_hand": self._in_hand, "limit": MAX_UPLOADS}
        return JSONResponse({"status": "ok", "version": VERSION, "models": site_of(request).models.names, **queue})

    async def _assess(self, request: Request) -> Response:
        uploads = site_of(request).uploads
        uploads.check_size(int(request.headers.get("content-length", 0)))
        with self._place_in_queue():
            worker = await _worker_for(request)
            options = _options(request, worker)
            async with uploads.saved(request) as path:
                result = await to_thread.run_sync(partial(worker.predict, path, **options), limiter=self._turns)
        return Response(FORMATS["jsonl"](replace(result, input=None)), media_type="application/json")

    @contextmanager
    def _place_in_queue(self) -> Iterator[None]:
        if self._in_hand >= MAX_UPLOADS:
            raise HTTPException(503, f"The queue is full, with {MAX_UPLOADS} files. Try again.", {"Retry-After": "1"})
        self._in_hand += 1
        try:
            yield
        finally:
            self._in_hand -= 1


async def _worker_for(request: Request) -> Worker:
    models = site_of(request).models
    name = request.query_params.get("model", models.names[0])
    if name not in models.names:
        raise HTTPException(404, f"There is no such model. This server has {', '.join(models.names)}.")
    return models.running(name) or await to_thread.run_sync(models.start, name)


def _options(request: Request, worker: Worker) -> dict[str, Any]:
    query, task = request.query_params, worker.model.task
    if query.keys() - {"model", "at", "series"}:
        raise HTTPException(400, "The query takes only model, at and series.")
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file itself as the body, and not as a form.")
    if task.case is CaseKind.ROW:
        raise HTTPException(400, "This model takes the rows of a table, so use `lungsdk infer` for it.")
    try:
        given = {"at": list(map(parse_point, query.getlist("at"))), "series": query.get("series")}
        options = {name: value for name, value in given.items() if value}
        task.check_options(options)
    except LungSDKError as error:
        raise HTTPException(400, str(error)) from error
    return options
