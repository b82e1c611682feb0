"""Sends a program's request on to the model's server, with the key that only the host has."""

import re
import time
from dataclasses import dataclass
from urllib.parse import urlsplit, urlunsplit

import httpx2

from replay.agents.models.known import api_for, server_url
from replay.agents.models.rejections import Rejection, parse_retry_after
from replay.agents.spec import Model
from replay.gateway.messages import Request

_MAX_ANSWER_BYTES = 128_000_000
# The container must not choose whose account is used. The others describe a body or an answer that we may change.
_WITHHELD = re.compile(
    r"authorization|(x-)?api-key|cookie|openai-(organization|project)|proxy-.*|(accept|content)-encoding|expect"
)
_HANDED_BACK = re.compile(r"content-type|(x-)?request-id|x-codex-.*")
# Servers send these to keep a connection alive: blanks, comments and pings.
_FILLER = re.compile(rb'(?m)^:.*|^event: ?ping|^data: ?\{"type": ?"ping"\}|\s')


@dataclass(frozen=True)
class Answer:
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    retry_after_sec: float | None = None

    def as_rejection(self) -> Rejection:
        return Rejection(self.status, self.body.decode(errors="replace"), self.retry_after_sec)


def base_url(model: Model) -> str:
    return server_url(model) or api_for(model).default_url


def upstream_url(model: Model, target: str) -> str:
    """Return where a request for `/v1/…` goes. OpenAI's base URLs hold the version, and Anthropic's do not."""
    base = urlsplit(base_url(model))
    path, _, query = target.partition("?")
    base_path = base.path.rstrip("/")
    if model.api == "anthropic":
        path = base_path.removesuffix("/v1") + path
    else:
        path = base_path + path.removeprefix("/v1")
    return urlunsplit((base.scheme, base.netloc, path, "&".join(filter(None, [base.query, query])), ""))


def send(client: httpx2.Client, model: Model, request: Request, body: bytes, longest_sec: float) -> Answer:
    """Return the server's whole answer, or raise Rejection if there is none.

    An answer may take `longest_sec` while it makes progress, and the model's `request_timeout_sec` while it makes none.
    """
    headers = [(name, value) for name, value in request.headers if not _WITHHELD.fullmatch(name)]
    if key := model.read_key():
        headers.append(("x-api-key", key) if model.api == "anthropic" else ("authorization", f"Bearer {key}"))
    url = upstream_url(model, request.target)
    began = time.monotonic()
    try:
        with client.stream(
            request.method, url, headers=headers, content=body, timeout=model.request_timeout_sec
        ) as got:
            content = _read(got, began, model.request_timeout_sec, longest_sec)
    except httpx2.HTTPError as error:
        timed_out = isinstance(error, httpx2.TimeoutException)
        raise Rejection(None, f"{type(error).__name__}: {error}", timed_out=timed_out) from error
    if key and got.status_code != 200:
        # Some servers repeat the key that they refuse.
        content = content.replace(key.encode(), b"<key>")
    kept = [(name, value) for name, value in got.headers.items() if _HANDED_BACK.fullmatch(name)]
    return Answer(got.status_code, kept, content, parse_retry_after(got.headers.get("retry-after")))


def _read(response: httpx2.Response, began: float, patience_sec: float, longest_sec: float) -> bytes:
    content = bytearray()
    progress_at = began
    for chunk in response.iter_bytes():
        content += chunk
        now = time.monotonic()
        if _FILLER.sub(b"", chunk):
            progress_at = now
        if now > min(progress_at + patience_sec, began + longest_sec):
            raise Rejection(None, f"the answer had not ended after {now - began:.0f} s", timed_out=True)
        if len(content) > _MAX_ANSWER_BYTES:
            raise Rejection(None, "the answer is larger than any that a model gives")
    return bytes(content)
