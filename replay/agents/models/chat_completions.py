"""OpenAI's Chat Completions, and the ways in which the many servers that offer it differ."""

import json
from typing import Any, ClassVar

from replay.agents.models.api import public_url
from replay.agents.models.messages import Json, Message, Request, Tool, ToolCall, read_arguments
from replay.agents.models.optional_fields import OptionalFields
from replay.agents.models.rejections import Rejection
from replay.agents.models.replies import Reply
from replay.agents.models.sdks import OPENAI_URL, connect_to_openai, errors_as_rejections, reply_in
from replay.agents.models.usage import read_usage
from replay.agents.spec import Model

# Servers add fields to these, such as `reasoning_details` or a signature in `extra_content`, and want them back.
_MESSAGE_FIELDS = {"role", "content", "tool_calls", "refusal", "annotations", "audio", "function_call"}
_CALL_FIELDS = {"id", "type", "function", "index"}
_FUNCTION_FIELDS = {"name", "arguments"}


class ChatCompletions:
    url_variable: ClassVar[str] = "OPENAI_BASE_URL"
    default_url: ClassVar[str] = OPENAI_URL

    def __init__(self, model: Model) -> None:
        self._model = model
        self._sdk = connect_to_openai(model)
        self.url = public_url(str(self._sdk.base_url))
        self._limit_names = ["max_tokens", "max_completion_tokens"]
        """The names for the limit on a reply that this server has neither refused nor ignored. The first is sent."""
        self._optional = OptionalFields()

    @staticmethod
    def serves(model: Model) -> bool:
        return True

    def close(self) -> None:
        self._sdk.close()

    def complete(self, request: Request) -> Reply:
        import openai

        with errors_as_rejections(openai):
            answer = self._sdk.chat.completions.with_raw_response.create(**self._body(request))
        reply = reply_in(answer.content, _read_completion)
        output_tokens = reply.usage.output_tokens or 0
        # Some servers do not count the thinking against the limit.
        has_ignored_limit = output_tokens > request.max_tokens and not reply.has_thought
        if has_ignored_limit and len(self._limit_names) > 1:
            self._limit_names.pop(0)
        return reply

    def adapt(self, request: Request, rejection: Rejection) -> bool:
        if self._limit_names and rejection.refuses_field(self._limit_names[0]):
            self._limit_names.pop(0)
            return True
        return self._optional.drop_refused(rejection)

    def _body(self, request: Request) -> Json:
        body: Json = {"model": self._model.name, "messages": [self._write_message(each) for each in request.messages]}
        if self._limit_names:
            body[self._limit_names[0]] = request.max_tokens
        if request.tools:
            body["tools"] = [_write_tool(tool) for tool in request.tools]
        if request.schema:
            described = {"name": request.schema.name, "strict": True, "schema": request.schema.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        if self._model.temperature is not None:
            body["temperature"] = self._model.temperature
        if self._model.reasoning_effort:
            body["reasoning_effort"] = self._model.reasoning_effort
        if "claude" in self._model.name.lower() and request.is_worth_caching:
            # Other models are cached without being asked. A router such as OpenRouter passes this on.
            body["extra_body"] = self._optional.taken({"cache_control": {"type": "ephemeral"}})
        return body

    def _write_message(self, message: Message) -> Json:
        written: Json = {"role": message.role, "content": message.text}
        if message.calls:
            written["content"] = message.text or None
            written["tool_calls"] = [self._write_call(call) for call in message.calls]
        if message.call_id is not None:
            written["tool_call_id"] = message.call_id
        return written | self._optional.taken(message.send_back)

    def _write_call(self, call: ToolCall) -> Json:
        # Broken arguments go back as an empty object, because servers reject a history that holds invalid JSON.
        function = {"name": call.name, "arguments": json.dumps(call.arguments or {})}
        added = dict(call.send_back)
        function |= self._optional.taken(added.pop("function", {}))
        return {"id": call.id, "type": "function", "function": function} | self._optional.taken(added)


def _write_tool(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def is_failed_choice(choice: Json) -> bool:
    """Say whether the server broke this choice off. A router has sent its status 200 by then."""
    return bool(choice.get("error")) or choice.get("finish_reason") in ("error", "insufficient_system_resource")


def _read_completion(answer: Json) -> Reply:
    choice = answer["choices"][0]
    finish_reason = choice.get("finish_reason")
    if is_failed_choice(choice):
        raise ValueError("the choice holds an error")
    message = choice["message"]
    content = message.get("content")
    calls = message.get("tool_calls") or ()
    send_back = _added_fields(message, _MESSAGE_FIELDS)
    if isinstance(content, list) and any(part.get("type") == "thinking" for part in content):
        # Mistral puts the thinking among the parts of the text.
        send_back["content"] = content
    return Reply(
        text=_read_text(content or message.get("refusal")),
        calls=tuple(_read_call(call, f"call_{at}") for at, call in enumerate(calls)),
        usage=read_usage(answer),
        reasoning=_read_reasoning(message),
        cut_short=finish_reason == "length",
        filtered=finish_reason == "content_filter",
        lost_call=not calls and (finish_reason == "tool_calls" or "malformed" in str(finish_reason).lower()),
        send_back=send_back,
    )


def _added_fields(given: Json, standard: set[str]) -> Json:
    return {name: value for name, value in given.items() if name not in standard and value is not None}


def _read_text(content: str | list[Json] | None) -> str:
    if not content:
        return ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)


def _read_reasoning(message: Json) -> str | None:
    for name in ("reasoning_content", "reasoning"):
        if message.get(name):
            return str(message[name])
    return None


def _read_call(call: Any, default_id: str) -> ToolCall:
    function = call["function"]
    call_id = call.get("id") or default_id
    send_back = _added_fields(call, _CALL_FIELDS) | {"function": _added_fields(function, _FUNCTION_FIELDS)}
    return ToolCall(str(call_id), str(function["name"]), read_arguments(function.get("arguments")), send_back)
