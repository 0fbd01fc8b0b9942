"""Nothing of a patient's is served without the token or a sign-in."""

import re
import shutil
import ssl
import subprocess
import sys
from contextlib import closing

import pytest

from lungsdk.bundle.engine import EngineOptions
from lungsdk.clinic.store import CaseStore
from lungsdk.core.errors import LungSDKError
from lungsdk.serve import access, cases, export, figures, worklist
from lungsdk.serve.address import Address
from lungsdk.serve.models import Models
from lungsdk.serve.passwords import FREE_TRIES, new_user
from lungsdk.serve.server import serving
from support.made_up import made_up_case
from support.web import Caller, free_port, served

PASSWORD = "three long words"
READ = {"finding": "nodule", "name": "Ann"}


def cookie_of(answer):
    return answer.headers["Set-Cookie"].split(";")[0]


def test_every_route_wants_the_token(site, film):
    (case,) = site.assess(film(1))
    routes = [route for module in (worklist, cases, figures, export) for route in module.ROUTES]
    paths = [re.sub(r"{number.*}", "0", route.path.replace("{id}", case.id)) for route in routes]
    for caller in (Caller(site.call.port), Caller(site.call.port, "wrong")):
        for path in (*paths, "/v1/assess", "/index.html", "/results.csv", "/?token=", "/?token=%E9"):
            for answer in (caller(path), caller(path, form=READ), caller(path, Cookie=f"lungsdk-{caller.port}=e30=")):
                assert (path, answer.status, "Private" in answer.text) == (path, 401, False)
        assert [caller(path).status for path in access.OPEN_TO_ALL] == [401, 200, 200]
    assert (site.store.reads.of(case), site.store.reads.openings(case)) == ([], [])
    assert [site.call(path).status for path in ("/results.csv", "/.token", "/cases/..%2F.token")] == [404] * 3


def test_the_link_signs_a_browser_in_until_the_token_changes(tmp_path, film_worker, monkeypatch):
    with served(tmp_path, film_worker) as site:
        browser, port = Caller(site.call.port), site.call.port
        answer = browser(site.link.removeprefix(site.url))
        assert (answer.status, answer.headers["Location"], "httponly" in answer.headers["Set-Cookie"]) == (
            303,
            "/",
            True,
        )
        assert browser("/sign-in", form={"password": (tmp_path / ".token").read_text()}).status == 303
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.iterdir())
    with served(tmp_path, film_worker, port):
        assert browser("/", Cookie=cookie_of(answer)).status == 200
    monkeypatch.setenv("LUNGSDK_TOKEN", "given")
    with served(tmp_path, film_worker, port):
        assert [browser("/", Cookie=cookie_of(answer)).status, Caller(port, "given")("/").status] == [401, 200]


def test_no_other_page_can_call(site):
    case, port = made_up_case(1), site.call.port
    site.store.put(case)
    hosts = ("elsewhere.test", f"localhost.elsewhere.test:{port}", "", f"localhost:{port}", f"[::1]:{port}")
    assert [site.call("/", Host=host).status for host in hosts] == [403, 403, 403, 200, 200]
    origins = ("http://elsewhere.test", "null", f"http://127.0.0.1:{port + 1}", site.url)
    assert [site.call(f"/cases/{case.id}/reads", form=READ, Origin=each).status for each in origins] == [403] * 3 + [
        303
    ]
    headers = site.call("/").headers
    assert (headers["Cache-Control"], headers["Cross-Origin-Resource-Policy"]) == ("no-store", "same-origin")
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("address", "has_users", "missing"),
    [
        (Address(0, "0.0.0.0"), False, ["named users", "TLS", "--url"]),
        (Address(0, ""), True, ["TLS", "--url"]),
        (Address(0, "0.0.0.0", "https://xray.test", behind_proxy=True), False, ["named users"]),
        (Address(0, "0.0.0.0", "http://xray.test", behind_proxy=True), True, ["--url"]),
        (Address(0, behind_proxy=True), False, ["named users", "--url"]),
    ],
)
def test_other_machines_need_users_and_tls(address, has_users, missing):
    with pytest.raises(LungSDKError, match="To serve other machines") as refused:
        address.check(has_users)
    assert [each for each in ("named users", "TLS", "--url") if each in str(refused.value)] == missing


def test_the_command_refuses_to_start_without_them(cli, release):
    status, _, said = cli("serve", "--out", release / "out", "--bind", "0.0.0.0", "--model", release / "bundles/film")
    assert (status, "named users" in said) == (2, True)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_named_users_over_tls(tmp_path, film_worker, cli, monkeypatch):
    cert, key, out = tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "out"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    monkeypatch.setattr("click.prompt", lambda *_, **options: PASSWORD)
    assert [cli("user", name, "--out", out)[0] for name in ("Ann", "Bob")] == [0, 0]
    assert (cli("user", "--out", out)[1], PASSWORD.encode() in (out / ".cases.sqlite").read_bytes()) == (
        "Ann\nBob\n",
        False,
    )
    port = free_port()
    address, case = Address(port, url=f"https://localhost:{port}", cert=cert, key=key), made_up_case(1)
    with serving(out, address, Models([film_worker], EngineOptions())) as link, closing(CaseStore(out)) as store:
        store.put(case)
        tls, token = ssl.create_default_context(cafile=cert), (out / ".token").read_text()
        call, program = Caller(port, tls=tls), Caller(port, token, tls)
        assert link == address.url
        assert [program("/").status, call(f"/?token={token}").status, program("/v1/assess", b"x").status] == [
            401,
            401,
            200,
        ]
        assert call("/sign-in", form={"password": token}).status == 401

        signed_in = call("/sign-in", form={"name": "ann", "password": PASSWORD}, Origin=address.url)
        assert "secure" in signed_in.headers["Set-Cookie"]
        call(f"/cases/{case.id}/reads", form=READ | {"name": "Bob"}, Cookie=cookie_of(signed_in))
        assert (store.reads.of(case)[0].reader, store.reads.openings(case)[0].reader) == ("Ann", "Ann")
        store.users.put(new_user("Ann", PASSWORD + "!"))
        assert call("/", Cookie=cookie_of(signed_in)).status == 401

        tries = ["wrong"] * FREE_TRIES + [PASSWORD]
        assert {call("/sign-in", form={"name": "Bob", "password": each}).status for each in tries} == {401}
        assert [cli("user", "Bob", "--remove", "--out", out)[0] for _ in range(2)] == [0, 2]


def test_a_read_survives_a_kill_and_no_patient_is_logged(release):
    command = [sys.executable, "-m", "lungsdk", "serve", "--out", "results", "--port", "0", "--model", "bundles/film"]
    with subprocess.Popen(command, cwd=release, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            call = Caller.of(server.stdout.readline().removeprefix("Open "))
            listed = call("/").text
            page, name = re.search(r'href="(/cases/\w+)".*?class="name">([^<]+).*films/1.dcm', listed).groups()
            assert name in call("/rows", form={"search": name}).text
            assert call(f"{page}/film").data.startswith(b"\x89PNG")
            assert call(f"{page}/reads", form=READ).status == 303
        finally:
            server.kill()
        assert name.split()[0] not in server.stderr.read()
    with closing(CaseStore(release / "results")) as store:
        assert [read.finding for read in store.reads.of(store.get(page.split("/")[-1]))] == ["nodule"]
