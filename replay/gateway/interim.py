"""Connections that read past a server's interim answers, such as 103 Early Hints.

Python's HTTP client passes over a 100 alone, and takes any other 1xx for the answer.
"""

import http.client
from http import HTTPStatus

import urllib3

_MAX_INTERIM_ANSWERS = 100


class _FinalResponse(http.client.HTTPResponse):
    def begin(self) -> None:
        for _ in range(_MAX_INTERIM_ANSWERS + 1):
            super().begin()
            if self.status >= HTTPStatus.OK:
                return
            if self.status == HTTPStatus.SWITCHING_PROTOCOLS:
                raise http.client.HTTPException("the server left HTTP, though no request asks for that")
            # `begin` reads nothing while there are headers.
            self.headers = None  # type: ignore[assignment]
        raise http.client.HTTPException("the server sends nothing but interim answers")


class _HttpConnection(urllib3.connection.HTTPConnection):
    response_class = _FinalResponse


class _HttpsConnection(urllib3.connection.HTTPSConnection):
    response_class = _FinalResponse


class _HttpPool(urllib3.HTTPConnectionPool):
    ConnectionCls = _HttpConnection


class _HttpsPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _HttpsConnection


def past_interim_answers(manager: urllib3.PoolManager) -> urllib3.PoolManager:
    """Make the manager open such connections, and return it."""
    manager.pool_classes_by_scheme = {"http": _HttpPool, "https": _HttpsPool}
    return manager
