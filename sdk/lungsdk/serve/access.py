"""Who is let in. Every request passes the `Gate`, so a new route is closed unless it is listed here."""

import logging
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lungsdk.clinic.store.users import User
from lungsdk.core.identity import short_hash
from lungsdk.serve.site import page, site_of

OPEN_TO_ALL = ("/sign-in", "/v1/health", "/v1/openapi.json")
HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

log = logging.getLogger("lungsdk")


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        answer = await _turned_back(Request(scope)) or self._app
        try:
            await answer(scope, receive, send_with_headers)
        except Exception as error:
            log.error("A request failed: %s", type(error).__name__)  # its message may quote a patient
            raise


def reader_of(request: Request) -> str:
    """On loopback nobody has an account, so it is the name that they last gave with a read."""
    return request.session.get("user") or request.session.get("name") or "Holder of the token"


async def _turned_back(request: Request) -> Response | None:
    site, path = site_of(request), request.scope["path"]
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    if not site.address.is_own_host(host):
        return PlainTextResponse("This server does not answer to that host name.", 403)
    if origin and not site.address.is_own_origin(origin, host):
        return PlainTextResponse("This server takes no request from another site's page.", 403)
    is_for_programs, is_local = path.startswith("/v1/"), not site.address.url
    if is_local and request.method == "GET" and site.is_token(request.query_params.get("token", "")):
        request.session["has_token"] = True
        rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        return RedirectResponse(f"/{path.lstrip('/')}{'?' if rest else ''}{rest}", 303)
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    bears_token = scheme.lower() == "bearer" and site.is_token(token)
    if path in OPEN_TO_ALL or (bears_token and (is_for_programs or is_local)) or await _is_signed_in(request):
        return None
    if is_for_programs:
        message = "Send the header `Authorization: Bearer TOKEN`."
        return JSONResponse({"error": message}, 401, {"WWW-Authenticate": "Bearer"})
    return _sign_in_page(request)


async def _is_signed_in(request: Request) -> bool:
    site = site_of(request)
    if not site.address.url:
        return bool(request.session.get("has_token"))
    user = await run_in_threadpool(site.store.users.get, request.session.get("user", ""))
    return bool(user and _stamp(user) == request.session.get("stamp"))


def _stamp(user: User) -> str:
    """A new password ends the sign-ins that were made with the old one."""
    return short_hash(user.password_hash)


def _sign_in_page(request: Request, has_failed: bool = False) -> Response:
    return page(request, "sign_in.html.jinja", 401, has_users=bool(site_of(request).address.url), has_failed=has_failed)


async def _sign_in(request: Request) -> Response:
    if request.method != "POST":
        return _sign_in_page(request)
    site, form = site_of(request), await request.form(max_files=0)
    name, password = str(form.get("name", "")), str(form.get("password", ""))
    if not site.address.url and site.is_token(password):
        request.session["has_token"] = True
    elif site.address.url and (user := await run_in_threadpool(site.passwords.user, name, password)):
        request.session.update(user=user.name, stamp=_stamp(user))
    else:
        log.warning("A sign-in failed")
        return _sign_in_page(request, has_failed=True)
    return RedirectResponse("/", 303)


async def _sign_out(request: Request) -> Response:
    request.session.clear()
    return RedirectResponse("/sign-in", 303)


ROUTES = [Route("/sign-in", _sign_in, methods=["GET", "POST"]), Route("/sign-out", _sign_out, methods=["POST"])]
