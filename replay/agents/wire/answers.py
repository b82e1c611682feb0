"""Reads a model server's answer. A stream of events is folded into the answer that would have come without one."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from replay.agents.models.chat_completions import is_failed_choice
from replay.agents.models.rejections import Rejection
from replay.agents.models.responses import is_finished_response
from replay.agents.models.streams import blocks_in, data_in, is_stream
from replay.agents.spec import ApiName
from replay.importers.fields import Record, dig, table, tables

_DONE = b"[DONE]"
_LAST_RESPONSES_EVENTS = ("response.completed", "response.incomplete")


def read_answer(api: ApiName, body: bytes) -> Record:
    """Return the whole answer. Raise Rejection if the body holds an error, is cut short, or is no answer of the API."""
    if is_stream(body):
        answer = _FOLDERS[api](_events(body))
    else:
        answer = _checked(body)
    if answer is None:
        raise Rejection(None, "the stream ended before its answer did")
    if not _holds_reply(api, answer):
        raise Rejection(200, f"this is no answer of a model: {body[:200].decode(errors='replace')}")
    return answer


def without_usage_event(body: bytes) -> bytes:
    """Drop the event that ends a stream of Chat Completions with the counts. It has no choice, which some trip over."""
    kept = []
    for block in blocks_in(body):
        if not any(event.get("usage") and not event.get("choices") for event in _events(block)):
            kept.append(block)
    return b"".join(kept)


def _holds_reply(api: ApiName, answer: Record) -> bool:
    if api == "anthropic":
        return isinstance(answer.get("content"), list)
    if api == "responses":
        return isinstance(answer.get("output"), list) and is_finished_response(answer)
    return bool(tables(answer.get("choices")))


def _checked(text: bytes) -> Record:
    try:
        value = table(json.loads(text))
    except (ValueError, RecursionError):
        raise Rejection(200, f"this is not JSON: {text[:200].decode(errors='replace')}") from None
    if error := value.get("error") or dig(value, "response", "error"):
        raise Rejection(200, json.dumps(error))
    if value.get("type") in ("error", "response.failed"):
        raise Rejection(200, json.dumps(value))
    for choice in tables(value.get("choices")):
        if is_failed_choice(choice):
            # The model's own words stay out, or they would be read as the server's reason.
            raise Rejection(200, json.dumps(choice.get("error") or choice["finish_reason"]))
    return value


def _events(body: bytes) -> Iterator[Record]:
    for data in data_in(body):
        if data == _DONE:
            yield {"type": "done"}
        else:
            yield _checked(data)


def _fold_messages(events: Iterator[Record]) -> Record | None:
    message: Record = {}
    usage: Record = {}
    blocks: dict[str, Record] = defaultdict(dict)
    for event in events:
        block_id = str(event.get("index"))
        match event.get("type"):
            case "message_start":
                message = table(event.get("message"))
                usage = table(message.get("usage"))
            case "content_block_start":
                blocks[block_id] = table(event.get("content_block"))
            case "content_block_delta":
                _extend(blocks[block_id], table(event.get("delta")), "text", "thinking", "partial_json")
            case "message_delta":
                # These are totals, and not increments. A count that is null has not changed.
                usage |= {name: count for name, count in table(event.get("usage")).items() if count is not None}
            case "message_stop":
                return message | {"content": list(map(_with_input, blocks.values())), "usage": usage}
    return None


def _with_input(block: Record) -> Record:
    with suppress(KeyError, ValueError):
        block["input"] = json.loads(block.pop("partial_json"))
    return block


def _fold_responses(events: Iterator[Record]) -> Record | None:
    items = []
    for event in events:
        if event.get("type") == "response.output_item.done":
            items.append(table(event.get("item")))
        elif event.get("type") in _LAST_RESPONSES_EVENTS:
            response = table(event.get("response"))
            return response | {"output": response.get("output") or items}
    return None


def _fold_chat(events: Iterator[Record]) -> Record | None:
    answer: Record = {}
    message: Record = {"role": "assistant"}
    calls: dict[str, Record] = defaultdict(lambda: {"type": "function", "function": {}})
    has_begun = False
    has_ended = False
    for event in events:
        answer |= {name: event[name] for name in ("model", "usage", "service_tier") if event.get(name)}
        if event.get("type") == "done":
            has_ended = True
        for choice in tables(event.get("choices"))[:1]:
            has_begun = True
            has_ended |= bool(choice.get("finish_reason"))
            _extend(message, table(choice.get("delta")), "content")
            for piece in tables(dig(choice, "delta", "tool_calls")):
                call = calls[str(piece.get("index"))]
                call["id"] = piece.get("id") or call.get("id")
                _extend(call["function"], table(piece.get("function")), "name", "arguments")
    if not (has_begun and has_ended):
        return None
    return answer | {"choices": [{"message": message | {"tool_calls": list(calls.values())}}]}


def _extend(whole: dict[str, Any], piece: Record, *names: str) -> None:
    for name in names:
        if isinstance(piece.get(name), str):
            whole[name] = f"{whole.get(name) or ''}{piece[name]}"


_FOLDERS: dict[ApiName, Callable[[Iterator[Record]], Record | None]] = {
    "anthropic": _fold_messages,
    "responses": _fold_responses,
    "chat": _fold_chat,
}
