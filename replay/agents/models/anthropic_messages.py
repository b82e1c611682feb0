"""Anthropic's Messages API."""

import re
from dataclasses import replace
from typing import ClassVar

from replay.agents.models.api import named_url, public_url
from replay.agents.models.chat_completions import ChatCompletions
from replay.agents.models.messages import Json, Message, Request, Tool, ToolCall, read_arguments
from replay.agents.models.optional_fields import OptionalFields
from replay.agents.models.rejections import Rejection
from replay.agents.models.replies import Reply
from replay.agents.models.sdks import connect_to_anthropic, errors_as_rejections, reply_in
from replay.agents.models.usage import read_usage
from replay.agents.spec import Model

_THINKING_BLOCKS = ("thinking", "redacted_thinking")
# Models before Claude 4.6 take a number of tokens in place of an effort. These numbers are our own choice.
_BUDGET_TOKENS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_000, "max": 24_000}
_INVALID_SIGNATURE = re.compile(r"(?i)invalid\W+signature")


class AnthropicMessages:
    url_variable: ClassVar[str] = "ANTHROPIC_BASE_URL"
    default_url: ClassVar[str] = "https://api.anthropic.com"

    def __init__(self, model: Model) -> None:
        self._model = model
        self._sdk = connect_to_anthropic(model, named_url(model, AnthropicMessages) or self.default_url)
        self.url = public_url(str(self._sdk.base_url))
        self._optional = OptionalFields()
        self._needs_budget = False
        self._outdated: list[Json] = []
        """The thinking whose signatures the server has refused, as it does once the history before it is shortened."""

    @staticmethod
    def serves(model: Model) -> bool:
        if model.api:
            return model.api == "anthropic"
        url = named_url(model, ChatCompletions)
        if url:
            # With /v1 at its end, this address is how Anthropic offers Chat Completions.
            return url.rstrip("/") == AnthropicMessages.default_url
        return model.name.startswith("claude")

    def close(self) -> None:
        self._sdk.close()

    def complete(self, request: Request) -> Reply:
        import anthropic

        with errors_as_rejections(anthropic):
            answer = self._sdk.messages.with_raw_response.create(**self._body(request))
        return reply_in(answer.http_response.content, _read_message)

    def adapt(self, request: Request, rejection: Rejection) -> bool:
        if _INVALID_SIGNATURE.search(rejection.text):
            blocks = [block for message in request.messages for block in self._write_blocks(message)]
            sent = [block for block in blocks if block["type"] in _THINKING_BLOCKS]
            self._outdated += sent
            return bool(sent)
        if self._model.reasoning_effort and not self._needs_budget and _refuses_effort(rejection):
            self._needs_budget = True
            return True
        return self._optional.drop_refused(rejection)

    def _body(self, request: Request) -> Json:
        import anthropic

        body: Json = {"model": self._model.name, "max_tokens": request.max_tokens, "messages": self._turns(request)}
        if system := [message.text for message in request.messages if message.role == "system"]:
            body["system"] = "\n\n".join(system)
        body |= _write_tools(request)
        body |= self._write_thinking(request.max_tokens)
        if request.schema:
            schema = anthropic.transform_schema(dict(request.schema.schema))
            body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
        if self._model.temperature is not None:
            # The SDK no longer has this argument, but older models and other servers take it.
            body["extra_body"] = {"temperature": self._model.temperature}
        return body

    def _write_thinking(self, max_tokens: int) -> Json:
        effort = self._model.reasoning_effort
        if effort is None:
            return {}
        if effort == "none":
            return {"thinking": {"type": "disabled"}}
        if self._needs_budget:
            budget = max(_BUDGET_TOKENS["minimal"], min(_BUDGET_TOKENS[effort], max_tokens * 3 // 4))
            return {"thinking": {"type": "enabled", "budget_tokens": budget}}
        if effort == "minimal":
            effort = "low"
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}

    def _turns(self, request: Request) -> list[Json]:
        """Return the messages with the roles taking turns. The results of calls are the user's."""
        turns: list[Json] = []
        for message in request.messages:
            blocks = self._write_blocks(message)
            if message.role == "system" or not blocks:
                continue
            role = "assistant" if message.role == "assistant" else "user"
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += blocks
        if request.is_worth_caching:
            # Other attempts at the task begin with the first turn, and the next request begins with them all.
            for turn in turns[:1] + turns[-1:]:
                mark = self._optional.taken({"cache_control": {"type": "ephemeral"}})
                turn["content"][-1] = turn["content"][-1] | mark
        return turns

    def _write_blocks(self, message: Message) -> list[Json]:
        if message.role == "tool":
            return [{"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}]
        if given := message.send_back.get("blocks"):
            return [block for block in given if block not in self._outdated]
        blocks = [{"type": "text", "text": message.text}, *map(_write_call, message.calls)]
        return [block for block in blocks if not _is_blank(block)]


def _refuses_effort(rejection: Rejection) -> bool:
    """Return whether the model takes no effort at all, as against one level that it lacks."""
    if re.search(r"(?i)\blevels?\b", rejection.text):
        return False
    return any(rejection.refuses_field(name) for name in ("adaptive", "effort", "output_config"))


def _is_blank(block: Json) -> bool:
    """Return whether this is a text with nothing in it. The server sends those, and refuses them."""
    return block["type"] == "text" and not block["text"].strip()


def _write_call(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments or {}}


def _write_tools(request: Request) -> Json:
    if request.tools:
        return {"tools": [_write_tool(tool) for tool in request.tools]}
    called = sorted({call.name for message in request.messages for call in message.calls})
    if not called:
        return {}
    # Some servers refuse a history with calls unless the request has tools.
    tools = [_write_tool(Tool(name, "Not available now.", {"type": "object"})) for name in called]
    return {"tools": tools, "tool_choice": {"type": "none"}}


def _write_tool(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}


def _read_message(answer: Json) -> Reply:
    blocks = [block for block in answer["content"] if not _is_blank(block)]
    stop_reason = answer.get("stop_reason")
    cut_short = stop_reason in ("max_tokens", "model_context_window_exceeded", "pause_turn")
    calls = [_read_call(block) for block in blocks if block["type"] == "tool_use"]
    if (cut_short or stop_reason == "refusal") and blocks and blocks[-1]["type"] == "tool_use":
        # The server closes the JSON of a call that it stopped, so half a command would look whole.
        calls[-1] = replace(calls[-1], arguments=None)
    thoughts = [block for block in blocks if block["type"] in _THINKING_BLOCKS]
    # A message may not end in thinking, as one that was cut short does.
    while blocks and blocks[-1]["type"] in _THINKING_BLOCKS:
        blocks.pop()
    return Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        calls=tuple(calls),
        usage=read_usage(answer),
        reasoning="\n".join(block["thinking"] for block in thoughts if block.get("thinking")) or None,
        has_reasoning_block=bool(thoughts),
        cut_short=cut_short,
        filtered=stop_reason == "refusal",
        lost_call=stop_reason == "tool_use" and not calls,
        send_back={"blocks": blocks},
    )


def _read_call(block: Json) -> ToolCall:
    return ToolCall(str(block["id"]), str(block["name"]), read_arguments(block.get("input")))
