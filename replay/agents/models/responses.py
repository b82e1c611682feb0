"""OpenAI's Responses API. Nothing is stored on the server, so each request holds the whole conversation."""

import json
import re
from typing import ClassVar

from replay.agents.models.api import named_url, public_url
from replay.agents.models.messages import Json, Message, Request, Tool, ToolCall, read_arguments
from replay.agents.models.optional_fields import OptionalFields
from replay.agents.models.rejections import Rejection
from replay.agents.models.replies import Reply
from replay.agents.models.sdks import OPENAI_URL, connect_to_openai, errors_as_rejections, reply_in
from replay.agents.models.usage import read_usage
from replay.agents.spec import Model
from replay.core.ids import short_digest

_OPENAIS_OWN = re.compile(r"https://([\w-]+\.)?api\.openai\.com(/|$)")


class Responses:
    url_variable: ClassVar[str] = "OPENAI_BASE_URL"
    default_url: ClassVar[str] = OPENAI_URL

    def __init__(self, model: Model) -> None:
        self._model = model
        self._sdk = connect_to_openai(model)
        self.url = public_url(str(self._sdk.base_url))
        self._optional = OptionalFields()
        self._unreadable: list[Json] = []
        """The reasoning that the server has failed to decrypt, as happens behind a proxy with several accounts."""

    @staticmethod
    def serves(model: Model) -> bool:
        if model.api:
            return model.api == "responses"
        return bool(_OPENAIS_OWN.match(named_url(model, Responses) or OPENAI_URL))

    def close(self) -> None:
        self._sdk.close()

    def complete(self, request: Request) -> Reply:
        import openai

        with errors_as_rejections(openai):
            answer = self._sdk.responses.with_raw_response.create(**self._body(request))
        return reply_in(answer.content, _read_response)

    def adapt(self, request: Request, rejection: Rejection) -> bool:
        if "invalid_encrypted_content" not in rejection.text:
            return self._optional.drop_refused(rejection)
        sent = [item for item in self._input(request) if item.get("type") == "reasoning"]
        self._unreadable += sent
        return bool(sent)

    def _body(self, request: Request) -> Json:
        body: Json = {"model": self._model.name, "input": self._input(request)}
        # Requests with one key reach one cache. They are those that begin with the same task.
        opening = ascii([message.text for message in request.messages[:2]])
        body |= self._optional.taken(
            {
                "store": False,
                "include": ["reasoning.encrypted_content"],
                "prompt_cache_key": short_digest(opening),
                "max_output_tokens": request.max_tokens,
            }
        )
        if request.tools:
            body["tools"] = [_write_tool(tool) for tool in request.tools]
        if request.schema:
            described = {"name": request.schema.name, "strict": True, "schema": request.schema.schema}
            body["text"] = {"format": {"type": "json_schema", **described}}
        if self._model.temperature is not None:
            body["temperature"] = self._model.temperature
        if self._model.reasoning_effort:
            body["reasoning"] = {"effort": self._model.reasoning_effort}
        return body

    def _input(self, request: Request) -> list[Json]:
        items = []
        for message in request.messages:
            given = message.send_back.get("items", [])
            if given and not any(item in self._unreadable for item in given):
                items += given
            else:
                items += _write_message(message)
        return items


def _write_message(message: Message) -> list[Json]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.call_id, "output": message.text}]
    items = [_write_call(call) for call in message.calls]
    if message.text or not items:
        items.insert(0, {"role": message.role, "content": message.text})
    return items


def _write_call(call: ToolCall) -> Json:
    arguments = json.dumps(call.arguments or {})
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}


def _write_tool(tool: Tool) -> Json:
    # This API is strict by default, which would make the model fill in every optional argument.
    described = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "strict": False, **described}


def is_finished_response(answer: Json) -> bool:
    """Say whether the model got to the end of its reply, or to a limit. Some servers give no status."""
    return (answer.get("status") or "completed") in ("completed", "incomplete")


def _read_response(answer: Json) -> Reply:
    if not is_finished_response(answer):
        raise ValueError("the response did not finish")
    items = list(answer["output"])
    messages = [item for item in items if item["type"] == "message"]
    thoughts = [item for item in items if item["type"] == "reasoning"]
    calls = tuple(_read_call(item) for item in items if item["type"] == "function_call")
    reason = (answer.get("incomplete_details") or {}).get("reason")
    return Reply(
        text=_read_texts(messages, "content"),
        calls=calls,
        usage=read_usage(answer),
        reasoning=_read_texts(thoughts, "content") or _read_texts(thoughts, "summary") or None,
        has_reasoning_block=bool(thoughts),
        cut_short=answer.get("status") == "incomplete" and reason != "content_filter",
        filtered=reason == "content_filter",
        # The model marks what it says on the way to a call, as against its final answer.
        lost_call=bool(messages) and not calls and messages[-1].get("phase") == "commentary",
        send_back={"items": _to_send_back(items)},
    )


def _read_texts(items: list[Json], field: str) -> str:
    parts = [part for item in items for part in item.get(field) or ()]
    return "\n".join(part.get("text") or part.get("refusal") or "" for part in parts)


def _read_call(item: Json) -> ToolCall:
    return ToolCall(str(item["call_id"]), str(item["name"]), read_arguments(item.get("arguments")))


def _to_send_back(items: list[Json]) -> list[Json]:
    """Return the items as they came, but for what the server would refuse in a request."""
    kept = []
    for item in items:
        if item["type"] == "function_call":
            item = item | _mended_arguments(_read_call(item), item.get("arguments"))
        kept.append({name: value for name, value in item.items() if value is not None})
    # Reasoning must be followed by the item that it led to, and a reply that was cut short has none.
    while kept and kept[-1]["type"] == "reasoning":
        kept.pop()
    return kept


def _mended_arguments(call: ToolCall, given: object) -> Json:
    if call.arguments is not None and isinstance(given, str):
        return {}
    return {"arguments": json.dumps(call.arguments or {})}
