"""Cuts a streamed answer, which is a body of server-sent events, into its events."""

import re
from collections.abc import Iterator

_BETWEEN_EVENTS = re.compile(rb"(?<=\n\n)|(?<=\n\r\n)")
_FIELD = re.compile(rb"(?m)^(data|event):")


def is_stream(body: bytes) -> bool:
    return bool(_FIELD.search(body))


def blocks_in(body: bytes) -> list[bytes]:
    """Return the bytes of each event or comment. Together they are the whole body."""
    return _BETWEEN_EVENTS.split(body)


def data_in(body: bytes) -> Iterator[bytes]:
    """Yield the data of each event that has any. It may stand on several lines."""
    for block in blocks_in(body):
        lines = [line.removeprefix(b"data:") for line in block.splitlines() if line.startswith(b"data:")]
        if data := b"\n".join(lines).strip():
            yield data
