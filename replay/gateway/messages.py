"""Requests and responses, as the gateway's parts hand them to each other."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

Headers = list[tuple[str, str]]
"""The names are in lower case."""
DEFAULT_PORTS = {"http": 80, "https": 443}
# These headers are about one connection, and are not passed on to the next.
HOP_BY_HOP = {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "alt-svc"}
HOP_BY_HOP |= {"proxy-authenticate", "proxy-authorization", "proxy-connection", "http2-settings"}
UNKNOWN_HOST = "Could not resolve the host"
_UPLOAD_PACK = re.compile(r"[^?#;]*/git-upload-pack")
_METHOD_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")


def header(headers: Headers, name: str) -> str:
    """Return the header's values, or an empty text if there is none."""
    return ", ".join(value for each, value in headers if each == name)


def without(headers: Headers, *names: str) -> Headers:
    return [(name, value) for name, value in headers if name not in names]


@dataclass(frozen=True)
class Request:
    method: str
    scheme: str
    host: str
    port: int
    target: str
    """The path and the query."""
    headers: Headers
    """These lack Host, Content-Length and the hop-by-hop headers."""
    body: bytes = b""

    def header(self, name: str) -> str:
        return header(self.headers, name)

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        if self.port == DEFAULT_PORTS[self.scheme]:
            return host
        return f"{host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.authority}{self.target}"

    @property
    def is_read(self) -> bool:
        if any(map(self.header, _METHOD_OVERRIDES)):
            return False
        if self.method == "POST" and self.header("content-type") == "application/x-git-upload-pack-request":
            return bool(_UPLOAD_PACK.fullmatch(self.target))
        return self.method in ("GET", "HEAD")


@dataclass(frozen=True)
class Response:
    status: int
    headers: Headers
    body: Iterable[bytes] = ()
    """Each chunk is sent at once. If this raises, the connection is cut. If it has `close`, that is always called."""
    reason: str = ""

    def header(self, name: str) -> str:
        return header(self.headers, name)


Handler = Callable[[Request], Response]


class Refused(Exception):
    """The gateway does not pass a request on. The message says why, and what would allow it."""


class Unanswered(Exception):
    """The server could not be reached, or broke off."""


def failure(request: Request, status: int, reason: str) -> Response:
    """Return an answer of the gateway's own, which no program takes for the file that it asked for.

    Without `--fail`, curl would save an error page and exit with 0, and a replay that lacks a download would look
    right. So the body ends one byte early. pip is spared that: it heeds the status, and would crash.
    """
    text = f"replay gateway: {reason}".encode("ascii", "replace").decode()
    body = f"{text}\n".encode()
    status_line = " ".join(text.split())
    if request.header("user-agent").startswith("pip/"):
        return Response(status, _plain_text(len(body)), [body], status_line)
    return Response(status, _plain_text(len(body) + 1), _cut_after(body), status_line)


def _plain_text(length: int) -> Headers:
    return [("content-type", "text/plain"), ("content-length", str(length)), ("cache-control", "no-store")]


def _cut_after(body: bytes) -> Iterator[bytes]:
    yield body
    raise Unanswered
