"""What every request works with, and how a page is rendered."""

import os
import secrets
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse

from lungsdk.clinic.heartbeat import Heartbeat
from lungsdk.clinic.pages import templates
from lungsdk.clinic.status import Status
from lungsdk.clinic.store import CaseStore
from lungsdk.core.files import write_whole
from lungsdk.serve.address import Address
from lungsdk.serve.models import Models
from lungsdk.serve.passwords import PasswordCheck
from lungsdk.serve.pictures import Pictures
from lungsdk.serve.uploads import Uploads

POLICY = (
    "default-src 'none'; img-src 'self' data:; style-src 'unsafe-inline'; script-src 'nonce-{}'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


@dataclass(frozen=True)
class Site:
    store: CaseStore
    address: Address
    token: str
    models: Models
    pictures: Pictures
    passwords: PasswordCheck
    uploads: Uploads

    @classmethod
    def open(cls, store: CaseStore, address: Address, models: Models) -> "Site":
        token = os.environ.get("LUNGSDK_TOKEN", "").strip() or kept_secret(store.folder / ".token")
        pictures = Pictures(models.default, store.folder)
        return cls(store, address, token, models, pictures, PasswordCheck(store.users), Uploads(store.folder))

    def is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.strip().encode(errors="replace"), self.token.encode(errors="replace"))

    def banner(self) -> dict[str, Any]:
        status = Status.of(self.store)
        return {"status": status, "node_has_stopped": status.node and not Heartbeat(self.store.folder).is_heard}


def site_of(request: HTTPConnection) -> Site:
    return request.app.state.site


def kept_secret(path: Path) -> str:
    """It is made once, and only its owner can read it."""
    if not (path.exists() and path.read_text().strip()):
        write_whole(path, secrets.token_urlsafe(32).encode())
    return path.read_text().strip()


def page(request: HTTPConnection, template: str, status_code: int = 200, **values: Any) -> HTMLResponse:
    nonce = secrets.token_urlsafe(16)
    text = _templates().get_template(template).render(nonce=nonce, user=request.session.get("user"), **values)
    return HTMLResponse(text.encode(errors="replace"), status_code, {"Content-Security-Policy": POLICY.format(nonce)})


@cache
def _templates() -> jinja2.Environment:
    pages = templates("lungsdk.serve")
    pages.filters["long_date"] = _long_date
    return pages


def _long_date(text: str) -> str:
    day = date.fromisoformat(text)
    name = {0: "Today", 1: "Yesterday"}.get((date.today() - day).days) or f"{day:%A}"
    return f"{name}, {day.day} {day:%B %Y}"
