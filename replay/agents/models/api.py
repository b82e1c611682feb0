"""The interface of one wire format for talking to models."""

import os
from typing import ClassVar, Protocol
from urllib.parse import urlsplit

from replay.agents.models.messages import Request
from replay.agents.models.rejections import Rejection
from replay.agents.models.replies import Reply
from replay.agents.spec import Model


class ModelApi(Protocol):
    """A translator of requests and replies. `ModelClient` adds the retries, the prices and the error messages.

    Import the vendor's SDK where it is first used, because every run loads the list of APIs.
    """

    url_variable: ClassVar[str]
    """The environment variable that names the server when the model has no `base_url`."""
    default_url: ClassVar[str]
    url: str
    """The server's address for error messages, with no password in it."""

    def __init__(self, model: Model) -> None: ...

    @staticmethod
    def serves(model: Model) -> bool:
        """Return whether this API is the one to use for the model."""

    def complete(self, request: Request) -> Reply:
        """Ask once, with the SDK's own retries off. Raise `Rejection` if no usable reply comes."""

    def adapt(self, request: Request, rejection: Rejection) -> bool:
        """Stop sending what the server objected to. Return False if there is nothing that we can do without."""

    def close(self) -> None: ...


def named_url(model: Model, api: type[ModelApi]) -> str:
    """Return the address that the user gave for the model's server with that API, or "" for the API's default."""
    return model.base_url or os.environ.get(api.url_variable, "")


def public_url(url: str) -> str:
    """Return a server's address without the parts that can hold a password or a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
