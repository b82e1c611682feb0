"""Answers a container's requests from the record, or else from the server if the rules allow that."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from urllib.parse import urljoin

from filelock import FileLock, Timeout

from replay.gateway.access import Access
from replay.gateway.fetching import Download, ask_for_whole, is_passing_fault
from replay.gateway.journal import LoggedRequest
from replay.gateway.messages import Refused, Request, Response, Unanswered, failure, header, without
from replay.gateway.privacy import Secrets, sign_in_of
from replay.gateway.records import PASSING_FAULT, Entry, Records
from replay.gateway.replaying import key_of, respond, url_key
from replay.gateway.rules import Route, Rules
from replay.gateway.upstream import Answer, Upstream
from replay.secrets.finding import PLACEHOLDER

# A read waits this long for another container that is fetching the same answer.
_WAIT_FOR_FIRST_SEC = 60
_SETTLE_SEC = 5
_DENIALS = (401, 403)


class Recorder:
    """Serves one container. Its connections may share it."""

    def __init__(self, access: Access) -> None:
        self._asked: dict[str, bool] = {}
        """The keys of the reads, each with whether its last try met a passing fault."""
        self._access = access
        self._records = Records(access.folder)
        self._upstream = Upstream(access.ca_bundle)
        self._cleanup = ExitStack()
        self._cleanup.enter_context(self._records.in_use())
        self._records.touch(access.scope.name)
        self._changed = threading.Condition()
        self._downloads = 0
        self._fetched_bytes = 0
        self._is_closed = False

    def answer(self, request: Request, rules: Rules, logged: LoggedRequest) -> Response:
        """Answer the request, and fill in what became of it."""
        try:
            if request.is_read:
                return self._read(request, rules, logged)
            answer = self._sent(self._upstream.ask(request, rules.route(request)), logged)
            if is_passing_fault(answer):
                logged.problem = "the server failed"
            return Response(answer.status, answer.headers, self._within_limits(answer, logged))
        except Refused as refusal:
            logged.source = "refused"
            logged.problem = str(refusal)
            return failure(request, 403, logged.problem)
        except Unanswered as fault:
            logged.problem = logged.problem or str(fault)
        except OSError as error:
            logged.problem = f"the answer cannot be stored ({error.strerror})"
        return failure(request, 502, logged.problem)

    def answers(self) -> dict[str, str]:
        self._settle()
        answers = {}
        for key, has_failed in list(self._asked.items()):
            answers[key] = PASSING_FAULT if has_failed else self._records.version(self._access.scope.name, key)
        return answers

    def _settle(self) -> None:
        """Give the downloads under way a moment to reach the record."""
        with self._changed:
            self._changed.wait_for(lambda: not self._downloads, _SETTLE_SEC)

    def close(self) -> None:
        self._settle()
        self._is_closed = True
        self._upstream.close()
        self._cleanup.close()

    def _read(self, request: Request, rules: Rules, logged: LoggedRequest) -> Response:
        rules.check_task_allows(request)
        sign_in = self._new_sign_in(request, rules, logged.url)
        key = key_of(request, logged.url, sign_in)
        self._asked.setdefault(key, False)
        with ExitStack() as held:
            entry = self._find(request, logged.url, sign_in)
            if entry is None or self._leads_nowhere(entry, request, rules):
                route = rules.route(request)
                self._take_turn(key, held)
                if entry or (entry := self._find(request, logged.url, sign_in)) is None:
                    return self._fetch(request, route, key, logged, held)
        logged.source = "recorded"
        logged.status = entry.status
        self._asked[key] = False
        return respond(request, entry, self._records.body_path(entry.sha256).open("rb"))

    def _new_sign_in(self, request: Request, rules: Rules, url: str) -> str:
        """Return the digest of the request's tokens and cookies, if the first answer turned others away.

        A file serves any token, since tokens change from day to day. A denial of one token says nothing of the next.
        """
        sign_in = sign_in_of(request)
        first = self._find(request, url) if sign_in else None
        if first is None or first.status < 300 or first.sign_in == sign_in:
            return ""
        if first.status in _DENIALS or _may_leave(request, rules) or self._find(request, url, sign_in):
            return sign_in
        return ""

    def _find(self, request: Request, url: str, sign_in: str = "") -> Entry | None:
        """Look for the answer. That to a plain GET also serves a range, and a HEAD."""
        scope = self._access.scope
        whole = replace(request, headers=without(request.headers, "range"))
        candidates = [request, whole]
        if request.method == "HEAD":
            candidates.append(replace(whole, method="GET"))
        for key in dict.fromkeys(key_of(each, url, sign_in) for each in candidates):
            entry = self._records.find(scope.name, key)
            if not entry and scope.inherits and (entry := self._records.find(scope.inherits, key)):
                self._records.put(scope.name, key, entry)
            if entry:
                self._asked.setdefault(key, False)
                return entry
        return None

    def _leads_nowhere(self, entry: Entry, request: Request, rules: Rules) -> bool:
        """Say whether this redirect has lost its signature, and what it pointed to was never recorded."""
        location = header(entry.headers, "location")
        if not PLACEHOLDER.search(location) or not _may_leave(request, rules):
            return False
        keys = [key for name in self._access.scope.names for key in self._records.keys(name)]
        prefix = url_key(urljoin(entry.url, location))
        return not any(key.startswith(prefix) for key in keys)

    def _take_turn(self, key: str, held: ExitStack) -> None:
        """Wait for whoever else is fetching this answer, so that all get the same bytes."""
        path = self._records.partial / f"{self._access.scope.name}-{key}.lock"
        with suppress(Timeout):
            held.enter_context(FileLock(path, thread_local=False).acquire(timeout=_WAIT_FOR_FIRST_SEC))

    def _fetch(self, request: Request, route: Route, key: str, logged: LoggedRequest, held: ExitStack) -> Response:
        scope = self._access.scope
        self._count_download(1)
        held.callback(self._count_download, -1)
        try:
            answer = ask_for_whole(self._upstream, request, route, with_dates=scope.moment is not None)
        except Unanswered:
            self._asked[key] = True
            raise
        chunks = self._within_limits(self._sent(answer, logged), logged)
        self._asked[key] = True
        if is_passing_fault(answer):
            logged.problem = "the server failed, and that is not recorded"
            return Response(answer.status, answer.headers, chunks)

        def keep(entry: Entry) -> None:
            is_renewed_redirect = bool(PLACEHOLDER.search(header(entry.headers, "location")))
            if is_renewed_redirect or not self._records.find(scope.name, key):
                self._records.put(scope.name, key, entry)
            self._asked[key] = False

        held.enter_context(closing(answer))
        secrets = Secrets(self._access.secrets, request)
        download = Download(request, answer, chunks, self._records, secrets, keep, held.pop_all())
        return download.response(scope.moment)

    def _sent(self, answer: Answer, logged: LoggedRequest) -> Answer:
        """Note the status, and refuse at once an answer that says that it is too large."""
        logged.status = answer.status
        if excess := self._excess(answer.length or 0, answer.length or 0):
            answer.close()
            raise Refused(excess)
        return answer

    def _within_limits(self, answer: Answer, logged: LoggedRequest) -> Iterator[bytes]:
        size_bytes = 0
        try:
            with closing(answer.chunks()) as chunks:
                for chunk in chunks:
                    size_bytes += len(chunk)
                    if excess := self._excess(size_bytes, len(chunk)):
                        logged.source = "refused"
                        raise Unanswered(excess)
                    if self._is_closed:
                        raise Unanswered("the container ended before the answer did")
                    with self._changed:
                        self._fetched_bytes += len(chunk)
                    yield chunk
        except Unanswered as fault:
            logged.problem = str(fault)
            raise

    def _excess(self, answer_bytes: int, more_bytes: int) -> str | None:
        limits = self._access.limits
        if answer_bytes > limits.answer_bytes:
            return f"the answer is larger than the limit of {limits.answer_bytes / 1e9:g} GB"
        if self._fetched_bytes + more_bytes > limits.container_bytes:
            return f"the container has reached its limit of {limits.container_bytes / 1e9:g} GB of downloads"
        return None

    def _count_download(self, change: int) -> None:
        with self._changed:
            self._downloads += change
            self._changed.notify_all()


def _may_leave(request: Request, rules: Rules) -> bool:
    try:
        rules.route(request)
    except Refused:
        return False
    return True
