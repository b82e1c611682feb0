"""Asks the real server, or its mirror, from the host. It follows no redirect, and keeps no cookie."""

import os
import socket
import ssl
from collections.abc import Generator
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import SplitResult, unquote, urljoin, urlsplit
from urllib.request import getproxies

import certifi
import urllib3
from requests.utils import should_bypass_proxies

from replay.gateway.interim import past_interim_answers
from replay.gateway.messages import (
    DEFAULT_PORTS,
    HOP_BY_HOP,
    UNKNOWN_HOST,
    Headers,
    Refused,
    Request,
    Unanswered,
    header,
    without,
)
from replay.gateway.rules import Route, is_public

_TIMEOUT = urllib3.Timeout(connect=15, read=300)
_CHUNK_BYTES = 1 << 18
_FAULTS = (urllib3.exceptions.HTTPError, OSError)
_CONNECTIONS_PER_HOST = 16


class Answer:
    """A server's answer whose body has not been read."""

    def __init__(self, raw: urllib3.BaseHTTPResponse, headers: Headers, sent: Request) -> None:
        self._raw = raw
        self.sent = sent
        """The request as it left, with a mirror's password."""
        self.status = raw.status
        self.headers = headers
        self.length: int | None = raw.length_remaining
        """The size of the body, if the server has said it."""
        self.ends_by_hanging_up = self.length is None and "transfer-encoding" not in raw.headers

    def header(self, name: str) -> str:
        return header(self.headers, name)

    def chunks(self) -> Generator[bytes, None, None]:
        """Yield the body as it comes, still compressed. Raises Unanswered if it is cut."""
        try:
            while chunk := self._raw.read1(_CHUNK_BYTES, decode_content=False):
                yield chunk
        except _FAULTS as error:
            raise Unanswered("the server broke off") from error
        finally:
            self.close()

    def close(self) -> None:
        """A connection whose body was read to its end is back in the pool by now, and stays open."""
        self._raw.close()
        self._raw.release_conn()


class Upstream:
    def __init__(self, ca_bundle: Path | None) -> None:
        self._ca_bundle = ca_bundle
        self._managers: dict[str | None, urllib3.PoolManager] = {}

    def ask(self, request: Request, route: Route) -> Answer:
        """Raises Refused for a private address that the user has not named, and Unanswered."""
        sent = _to_mirror(request, route.mirror) if route.mirror else request
        addresses = [sent.host]
        if route.must_be_public:
            # The name is resolved once, so it cannot give a public address to the check and a private one after it.
            addresses = _public_addresses(sent)
        fault = None
        for address in addresses:
            try:
                raw = self._send(sent, address)
            except (urllib3.exceptions.ConnectTimeoutError, urllib3.exceptions.ProxyError) as error:
                fault = error
            except _FAULTS as error:
                raise Unanswered(_in_words(error)) from error
            else:
                return Answer(raw, _passed_headers(raw, request, sent, route), sent)
        raise Unanswered(_in_words(fault)) from fault

    def _send(self, request: Request, address: str) -> urllib3.BaseHTTPResponse:
        proxy = _proxy_for(request)
        tls = {}
        if request.scheme == "https":
            tls = {"server_hostname": request.host, "ssl_context": _verifying_context(self._ca_bundle)}
        pool = self._manager(proxy).connection_from_host(address, request.port, request.scheme, tls)
        target = request.target
        if proxy and request.scheme == "http":
            target = replace(request, host=address).url
        headers = urllib3.HTTPHeaderDict([("host", request.authority), *request.headers])
        headers.setdefault("user-agent", urllib3.util.SKIP_HEADER)
        # A server may close an idle connection just as it is used again. A write is never sent twice.
        retries = urllib3.Retry(total=None, connect=0, other=0, read=int(request.is_read), allowed_methods=None)
        retries.respect_retry_after_header = False
        try:
            return pool.urlopen(
                request.method,
                target,
                body=request.body or None,
                headers=headers,
                retries=retries,
                redirect=False,
                assert_same_host=False,
                preload_content=False,
                decode_content=False,
                timeout=_TIMEOUT,
            )
        except urllib3.exceptions.MaxRetryError as error:
            raise error.reason or error from None

    def _manager(self, proxy: str | None) -> urllib3.PoolManager:
        if proxy not in self._managers:
            self._managers[proxy] = past_interim_answers(self._new_manager(proxy))
        return self._managers[proxy]

    def _new_manager(self, proxy: str | None) -> urllib3.PoolManager:
        if not proxy:
            return urllib3.PoolManager(maxsize=_CONNECTIONS_PER_HOST)
        return urllib3.ProxyManager(
            proxy,
            proxy_headers=urllib3.make_headers(proxy_basic_auth=_user_info(urlsplit(proxy))),
            proxy_ssl_context=_verifying_context(self._ca_bundle),
            maxsize=_CONNECTIONS_PER_HOST,
        )

    def close(self) -> None:
        for manager in list(self._managers.values()):
            manager.clear()


def _public_addresses(request: Request) -> list[str]:
    try:
        found = socket.getaddrinfo(request.host, request.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        if _proxy_for(request):
            raise Refused(f"only the proxy knows its address; pass --allow-host {request.host}") from error
        raise Unanswered(UNKNOWN_HOST) from error
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    if not all(map(is_public, addresses)):
        raise Refused(f"its address is not public; pass --allow-host {request.host}")
    return addresses


def _to_mirror(request: Request, mirror: str) -> Request:
    url = urlsplit(mirror)
    if url.path and ".." in unquote(request.target.partition("?")[0]).split("/"):
        raise Refused("its path leads out of the mirror")
    headers = request.headers
    if user_info := _user_info(url):
        headers = without(headers, "authorization") + list(urllib3.make_headers(basic_auth=user_info).items())
    port = url.port or DEFAULT_PORTS[url.scheme]
    target = url.path + request.target
    return replace(request, scheme=url.scheme, host=url.hostname or "", port=port, target=target, headers=headers)


def _passed_headers(raw: urllib3.BaseHTTPResponse, request: Request, sent: Request, route: Route) -> Headers:
    headers = without([(name.lower(), value.strip()) for name, value in raw.headers.items()], *HOP_BY_HOP)
    if "transfer-encoding" in raw.headers:
        headers = without(headers, "content-length")
    location = header(headers, "location")
    if route.mirror and location:
        # The container knows the mirror only by the name that it stands for.
        root = sent.url.removesuffix(request.target)
        location = urljoin(sent.url, location)
        if location.startswith(f"{root}/"):
            location = replace(request, target=location.removeprefix(root)).url
        headers = [*without(headers, "location"), ("location", location)]
    return headers


def _user_info(url: SplitResult) -> str | None:
    if url.username is None:
        return None
    return f"{unquote(url.username)}:{unquote(url.password or '')}"


def _proxy_for(request: Request) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(request.scheme) or proxies.get("all")
    if not proxy or should_bypass_proxies(request.url, no_proxy=None):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@cache
def _verifying_context(ca_bundle: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if not context.cert_store_stats()["x509_ca"]:
        context.load_verify_locations(certifi.where())
    for path in filter(None, [ca_bundle, os.environ.get("REQUESTS_CA_BUNDLE"), os.environ.get("CURL_CA_BUNDLE")]):
        context.load_verify_locations(path)
    return context


def _in_words(error: Exception | None) -> str:
    """Name the kind of fault. The library's own message may quote a URL with its secrets."""
    match error:
        case urllib3.exceptions.SSLError() | ssl.SSLError():
            return "the server's TLS certificate could not be verified; name its authority with --ca-bundle"
        case urllib3.exceptions.ProxyError() | urllib3.exceptions.ProxySchemeUnknown():
            return "the proxy failed, or is no HTTP proxy"
        case urllib3.exceptions.NameResolutionError():
            return UNKNOWN_HOST
        case urllib3.exceptions.ConnectTimeoutError():
            return "the server could not be reached"
    return "the server gave no answer"
