"""Fetches the answer to one read, passes it on, and records it if it is whole and no passing fault."""

import gzip
import logging
import os
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import datetime
from urllib.parse import urljoin

from replay.gateway.listings import NPM_SHORT_TYPE, cut_listing, may_be_listing, media_type
from replay.gateway.messages import Request, Response, Unanswered, without
from replay.gateway.privacy import Secrets, has_placeholder, sign_in_of
from replay.gateway.records import Draft, Entry, Records
from replay.gateway.replaying import CONDITIONS, accepts_gzip, respond
from replay.gateway.rules import Route
from replay.gateway.upstream import Answer, Upstream

log = logging.getLogger("replay")

# Time-outs and rate limits say nothing about the file.
_PASSING_FAULTS = (407, 408, 425, 429)
_SMALL_BYTES = 1 << 20
_MAX_LISTING_BYTES = 200 * 10**6
_LISTING_SIGNS = (b'"dist-tags"', b'"versions"', b'"upload-time"')
# These describe the bytes that the server sent, and are wrong once those are changed.
_ABOUT_THE_BYTES = ("content-encoding", "etag", "content-md5", "digest", "content-digest")


def is_passing_fault(answer: Answer) -> bool:
    if answer.status == 403:
        # GitHub's API answers so at its rate limit.
        return answer.header("x-ratelimit-remaining") == "0" or bool(answer.header("retry-after"))
    return answer.status >= 500 or answer.status in _PASSING_FAULTS


def ask_for_whole(upstream: Upstream, request: Request, route: Route, *, with_dates: bool) -> Answer:
    """Ask for an answer that does not depend on what the program has cached, in an encoding that can be read here."""
    headers = without(request.headers, "accept-encoding", *CONDITIONS)
    if request.header("if-range"):
        headers = without(headers, "range")
    headers.append(("accept-encoding", "gzip" if accepts_gzip(request) else "identity"))
    answer = upstream.ask(replace(request, headers=headers), route)
    if with_dates and media_type(answer.header("content-type")) == NPM_SHORT_TYPE:
        answer.close()
        headers = [*without(headers, "accept"), ("accept", "application/json")]
        answer = upstream.ask(replace(request, headers=headers), route)
    return answer


class Download:
    """`chunks` is the answer's body. `keep` gets the entry once its body is stored. `held` is closed at the end."""

    def __init__(
        self,
        request: Request,
        answer: Answer,
        chunks: Iterator[bytes],
        records: Records,
        secrets: Secrets,
        keep: Callable[[Entry], None],
        held: ExitStack,
    ) -> None:
        self._request = request
        self._answer = answer
        self._chunks = chunks
        self._records = records
        self._secrets = secrets
        self._keep = keep
        self._held = held
        with ExitStack() as on_fault:
            on_fault.push(held)
            self._draft = held.enter_context(closing(Draft(records.partial)))
            on_fault.pop_all()
        self._headers = answer.headers
        self._is_packed = answer.header("content-encoding") == "gzip" and accepts_gzip(request)
        self._is_over = False

    def response(self, moment: datetime | None) -> Response:
        """Stream a large answer. Read any other to its end first, as it may have to be cut."""
        answer = self._answer
        is_listing = moment and answer.status == 200 and may_be_listing(answer.header("content-type"))
        is_small = answer.length is not None and answer.length <= _SMALL_BYTES
        is_conditional = any(map(self._request.header, CONDITIONS))
        if not (is_listing or is_small or is_conditional):
            return Response(answer.status, answer.headers, self)
        with self._held:
            for chunk in self._chunks:
                self._draft.add(chunk)
            if is_listing and moment:
                self._cut(moment)
            whole = self._entry()
            body = self._draft.path.open("rb")
            self._record()
        return respond(self._request, whole, body)

    def __iter__(self) -> Iterator[bytes]:
        self._is_over = True
        for chunk in self._chunks:
            self._draft.add(chunk)
            try:
                yield chunk
            except GeneratorExit:
                self._is_over = False
                raise
        self._record()

    def close(self) -> None:
        """Finish for the record even if the program has hung up, as `curl | head` does."""
        with self._held, suppress(Unanswered, OSError):
            if not self._is_over:
                deque(self, maxlen=0)

    def _cut(self, moment: datetime) -> None:
        start = self._plain(_SMALL_BYTES)
        if self._draft.size_bytes > _MAX_LISTING_BYTES or not any(sign in start for sign in _LISTING_SIGNS):
            return
        listing = self._plain(_MAX_LISTING_BYTES)
        cut = cut_listing(listing, self._answer.header("content-type"), moment)
        if cut is not listing:
            self._rewrite(cut)

    def _plain(self, max_bytes: int) -> bytes:
        """Return the start of the body, unpacked."""
        self._draft.finish()
        opener = gzip.open if dict(self._headers).get("content-encoding") == "gzip" else open
        with suppress(OSError, EOFError, zlib.error), opener(self._draft.path, "rb") as file:
            return bytes(file.read(max_bytes))
        return b""

    def _rewrite(self, body: bytes) -> None:
        # A new file, since a response may be reading the old one.
        self._draft = self._held.enter_context(closing(Draft(self._records.partial)))
        self._draft.add(body)
        self._headers = without(self._headers, *_ABOUT_THE_BYTES)
        self._is_packed = False

    def _entry(self) -> Entry:
        return Entry(
            method=self._request.method,
            url=self._secrets.in_url(self._request.url),
            status=self._answer.status,
            headers=self._headers,
            sha256=self._draft.finish(),
            size_bytes=self._draft.size_bytes,
            is_compressed_on_request=self._is_packed,
            sign_in=sign_in_of(self._request),
        )

    def _record(self) -> None:
        if not self._is_lasting() or self._is_cut_gzip():
            return
        self._secrets.learn(self._answer.sent.headers + self._headers)
        body = self._plain(_SMALL_BYTES + 1)
        if len(body) <= _SMALL_BYTES and (hidden := self._secrets.in_body(body)) != body:
            self._rewrite(hidden)
            if self._answer.status == 200:
                url = self._secrets.in_url(self._request.url)
                log.warning("%s seems to hold a secret. Later replays get a placeholder in its place.", url)
        entry = self._entry()
        entry.headers = self._secrets.in_headers(entry.headers)
        self._records.keep_body(self._draft)
        self._keep(entry)

    def _is_cut_gzip(self) -> bool:
        """An answer that ends by hanging up does not say whether it is whole, but gzip does."""
        if not self._answer.ends_by_hanging_up or dict(self._headers).get("content-encoding") != "gzip":
            return False
        self._draft.finish()
        with suppress(OSError, EOFError, zlib.error), gzip.open(self._draft.path) as file:
            file.seek(0, os.SEEK_END)
            return False
        return True

    def _is_lasting(self) -> bool:
        """Say whether the answer is about the file, and not about a secret or cookie that this request lacked."""
        if self._answer.status >= 400 and has_placeholder(self._request):
            return False
        location = self._answer.header("location")
        return not location or urljoin(self._request.url, location) != self._request.url
