"""The routes, behind the gate."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount

from lungsdk.core.errors import LungSDKError, Refusal
from lungsdk.serve import access, cases, export, figures, worklist
from lungsdk.serve.api import Api
from lungsdk.serve.site import Site, kept_secret, page

MAX_FORM_BYTES = 2**16
SHIFT_SECONDS, FORTNIGHT_SECONDS = 12 * 3600, 14 * 86400


def application(site: Site, port: int) -> Starlette:
    is_shared = bool(site.address.url)
    sessions = Middleware(
        SessionMiddleware,
        # Programs hold the token, so it alone must not sign a cookie. A new token still ends every sign-in.
        secret_key=kept_secret(site.store.folder / ".cookie-key") + site.token,
        session_cookie=f"lungsdk-{port}",  # browsers do not keep one host's ports apart
        max_age=SHIFT_SECONDS if is_shared else FORTNIGHT_SECONDS,
        https_only=is_shared,
    )
    pages = [route for module in (access, worklist, cases, figures, export) for route in module.ROUTES]
    app = Starlette(
        routes=[*Api(site.models.default.threads).routes, Mount("", routes=pages, max_body_size=MAX_FORM_BYTES)],
        middleware=[sessions, Middleware(access.Gate)],
        exception_handlers=dict.fromkeys((HTTPException, LungSDKError, OSError, ClientDisconnect), _fault),
    )
    app.state.site = site
    return app


def _fault(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, message = error.status_code, error.detail
        case Refusal():
            status, message = 404, f"{error.cause}."
        case OSError():
            status, message = 500, f"The server cannot use its disk: {error.strerror}."
        case _:
            status, message = 500, str(error)
    if request.url.path.startswith("/v1/") or request.headers.get("accept") == "application/json":
        return JSONResponse({"error": message}, status, getattr(error, "headers", None))
    return page(request, "fault.html.jinja", status, message=message)
