"""What the APIs share in using their makers' SDKs: the connection, its time limit, and its errors.

The SDKs are slow to import, so they are loaded only when a model is called.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import TYPE_CHECKING, Any

from replay.agents.models.messages import Json
from replay.agents.models.rejections import Rejection, parse_retry_after
from replay.agents.models.replies import Reply
from replay.agents.spec import Model
from replay.core.textfiles import without_surrogates

if TYPE_CHECKING:
    import anthropic
    import openai

OPENAI_URL = "https://api.openai.com/v1"
# A proxy that has already sent 200 puts the real status into the body, as in {"error": {"code": 429}}.
_STATUS_IN_BODY = re.compile(r'"code":\s*"?([45]\d\d)\b')


def connect_to_openai(model: Model) -> "openai.OpenAI":
    import openai

    return openai.OpenAI(base_url=model.base_url, **_options(openai, model))


def connect_to_anthropic(model: Model, url: str) -> "anthropic.Anthropic":
    import anthropic

    # This SDK adds /v1 itself, and users know addresses that end in it from OpenAI's.
    return anthropic.Anthropic(base_url=url.rstrip("/").removesuffix("/v1"), **_options(anthropic, model))


def _options(library: ModuleType, model: Model) -> dict[str, Any]:
    from replay.agents.models.deadline import deadline_hooks

    return {
        # An SDK insists on a key, though a local server needs none. Without one it would look for others to send.
        "api_key": model.read_key() or "unused",
        "max_retries": 0,
        "timeout": model.request_timeout_sec,
        "http_client": library.DefaultHttpxClient(event_hooks=deadline_hooks(model.request_timeout_sec)),
    }


@contextmanager
def errors_as_rejections(library: ModuleType) -> Iterator[None]:
    """Turn the errors of the SDK `library` about a status or a connection into `Rejection`."""
    try:
        yield
    except library.APIStatusError as error:
        retry_after_sec = parse_retry_after(error.response.headers.get("retry-after"))
        raise Rejection(error.status_code, error.response.text, retry_after_sec) from error
    except library.APIConnectionError as error:
        text = f"{error} {error.__cause__ or ''}".strip()
        raise Rejection(None, text, timed_out=isinstance(error, library.APITimeoutError)) from error


def reply_in(body: bytes, read: Callable[[Json], Reply]) -> Reply:
    """Return what `read` makes of the body of an answer. Raise `Rejection` if the body holds no reply.

    The SDKs' own types are not used, as they would hide the fields that other servers add, and the errors in a body.
    """
    text = body.decode("utf-8-sig", errors="replace").strip()
    try:
        answer = without_surrogates(json.loads(text))
        if answer.get("error"):
            raise ValueError("the body holds an error")
        return read(answer)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Rejection(_status_in(text), text or "an empty body") from error


def _status_in(body: str) -> int:
    stated = _STATUS_IN_BODY.search(body)
    return int(stated[1]) if stated else 200
