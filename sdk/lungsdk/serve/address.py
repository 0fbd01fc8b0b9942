"""Where the server listens, and under which name browsers may call it."""

import ipaddress
import socket
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from lungsdk.core.errors import LungSDKError

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True)
class Address:
    """With a `url`, other machines may call, and only named users sign in."""

    port: int
    bind: str = "127.0.0.1"
    url: str | None = None
    cert: Path | None = None
    key: Path | None = None
    behind_proxy: bool = False

    def check(self, has_users: bool) -> None:
        if not self.url and self._is_loopback and not (self.cert or self.key or self.behind_proxy):
            return
        url = urlsplit(self.url or "")
        wanted = {
            "named users (lungsdk user NAME)": has_users,
            "TLS (--cert and --key, or --behind-proxy)": self.cert or self.behind_proxy,
            "the address that they will open (--url https://HOST:PORT)": url.scheme == "https" and url.hostname,
        }
        if missing := [what for what, is_given in wanted.items() if not is_given]:
            raise LungSDKError(f"To serve other machines, give {', and '.join(missing)}.")
        if url.path.strip("/"):
            raise LungSDKError("--url takes no path: the worklist needs a host name or a port of its own.")

    def is_own_host(self, host: str) -> bool:
        """A page elsewhere could point its own name at this machine, and would then count as one of ours."""
        name = host.lower().rpartition("]")[0].removeprefix("[") or host.lower().partition(":")[0]
        return name in (*LOOPBACK_NAMES, self.bind, urlsplit(self.url or "").hostname) and bool(name)

    def is_own_origin(self, origin: str, host: str) -> bool:
        own = self.url.lower().rstrip("/").removesuffix(":443") if self.url else f"http://{host}"
        return origin == own

    def listen(self) -> socket.socket:
        try:
            family, *_, address = socket.getaddrinfo(self.bind or "0.0.0.0", self.port, type=socket.SOCK_STREAM)[0]
            listener = socket.create_server(address, family=family)
            # Or each answer's body would wait 40 ms for the caller to acknowledge its headers.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
        except OSError as error:
            raise LungSDKError(f"Cannot listen on {self.bind}, port {self.port}: {error.strerror}.") from error

    @property
    def _is_loopback(self) -> bool:
        found = socket.getaddrinfo(self.bind or "0.0.0.0", None)
        return all(ipaddress.ip_address(each[4][0]).is_loopback for each in found)
