"""What goes over the wire in each of the three APIs. None of this needs a container."""

from contextlib import closing
from dataclasses import replace

import pytest
from builders import replay_json, write_task
from scripted_model import Response, fails, says

from replay.agents.builtin.conversation import Conversation
from replay.agents.models.api import public_url
from replay.agents.models.client import ModelClient, check_access
from replay.agents.models.known import api_for, server_url
from replay.agents.models.messages import AnswerSchema, Message
from replay.agents.spec import Model
from replay.errors import BadInput, ModelRefused, ModelServerError

COUNTS = {"input_tokens": 1000, "output_tokens": 10}
THINKING = {"type": "thinking", "thinking": "Hmm.", "signature": "c2ln"}
REDACTED = {"type": "redacted_thinking", "data": "c2VjcmV0"}
USE = {"type": "tool_use", "id": "t1", "name": "bash", "input": {"command": "ls"}}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VjcmV0"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "bash", "arguments": '{"command":"ls"}'}
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hello."}]}
USE_RESPONSES = fails(
    400, "Function tools with reasoning_effort are not supported in /v1/chat/completions. Please use /v1/responses."
)


def message(*blocks, stop="end_turn"):
    return Response({"content": blocks, "stop_reason": stop, "usage": COUNTS})


def response(*items, **more):
    return Response({"status": "completed", "output": items, "usage": COUNTS, "error": None, **more})


HELLO = {"chat": says("Hello."), "responses": response(SAID), "anthropic": message({"type": "text", "text": "Hello."})}


def talk(server, *answers, turns=1, **options):
    """Return the model's replies in a conversation in which every call gets the result `out`."""
    conversation = Conversation("Finish the job.", None, use_tools=True)
    replies = []
    with closing(ModelClient(server.in_order(*answers, **options).agent)) as client:
        for _ in range(turns):
            replies.append(reply := client.complete(conversation.messages(), conversation.tools))
            if reply.calls:
                conversation.add_calls(reply, ["out"] * len(reply.calls))
            else:
                conversation.add_text(reply, "Go on.")
    return replies


@pytest.mark.parametrize(
    ("name", "url", "asked", "chosen"),
    [
        ("gpt-5.6", None, None, "Responses"),
        ("gpt-5.6", "https://eu.api.openai.com/v1", None, "Responses"),
        ("gpt-5.6", "https://api.openai.com.example/v1", None, "ChatCompletions"),
        ("gpt-5.6", None, "chat", "ChatCompletions"),
        ("claude-opus-5", None, None, "AnthropicMessages"),
        ("claude-opus-5", "https://api.anthropic.com/", None, "AnthropicMessages"),
        ("claude-opus-5", "https://api.anthropic.com/v1/", None, "ChatCompletions"),
        ("claude-opus-5", "http://127.0.0.1:9/v1", None, "ChatCompletions"),
        ("qwen", "http://127.0.0.1:9", "anthropic", "AnthropicMessages"),
    ],
)
def test_the_api_suits_the_model_and_the_server(name, url, asked, chosen):
    assert api_for(Model(name, url, api=asked)).__name__ == chosen


def test_each_api_has_its_own_variables(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    with pytest.raises(BadInput, match="ANTHROPIC_API_KEY is not set"):
        check_access(Model("claude-opus-5"))
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-anthropic")
    model = replace(server.in_order(HELLO["anthropic"], api="anthropic").agent, base_url=None)
    assert server_url(model) == server.url
    with closing(ModelClient(model)) as client:
        client.complete([Message("user", "Go.")])
    assert "for-anthropic" in str(server.headers[0]) and "for-openai" not in str(server.headers[0])


@pytest.mark.parametrize(
    ("api", "path", "effort"),
    [
        ("chat", "/v1/chat/completions", {"reasoning_effort": "high"}),
        ("responses", "/v1/responses", {"reasoning": {"effort": "high"}}),
        ("anthropic", "/v1/messages", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}),
    ],
)
def test_the_options_reach_the_server(server, api, path, effort):
    (reply,) = talk(server, HELLO[api], api=api, reasoning_effort="high", temperature=1)
    assert (reply.text, reply.usage.input_tokens, server.paths) == ("Hello.", 1000, [path])
    assert server.requests[0].items() >= (effort | {"temperature": 1}).items()


@pytest.mark.parametrize("api", HELLO)
def test_an_effort_that_is_refused_is_never_dropped(server, api):
    refusal = fails(400, "This model does not support effort level 'max'.")
    with pytest.raises(ModelRefused, match="--reasoning-effort max"):
        talk(server, refusal, HELLO[api], api=api, reasoning_effort="max")


def test_an_older_claude_gets_a_budget_for_its_thinking(server):
    refusal = fails(400, "adaptive thinking is not supported on this model")
    talk(server, refusal, HELLO["anthropic"], api="anthropic", reasoning_effort="medium")
    assert server.requests[1]["thinking"] == {"type": "enabled", "budget_tokens": 8192}
    assert "output_config" not in server.requests[1]


@pytest.mark.parametrize(("api", "field"), [("responses", "text"), ("anthropic", "output_config")])
def test_an_answer_can_be_held_to_a_schema(server, api, field):
    schema = {"type": "object", "properties": {"a": {"type": "string"}}, "additionalProperties": False}
    with closing(ModelClient(server.in_order(HELLO[api], api=api).agent)) as client:
        client.complete([Message("user", "Go.")], schema=AnswerSchema("answer", schema))
    assert server.requests[0][field]["format"]["schema"] == schema
    assert "cache_control" not in str(server.requests[0])


def test_chat_sends_back_all_that_the_server_added_but_what_it_refuses(server):
    added = {"reasoning": "Hmm.", "reasoning_details": [{"data": "c2VjcmV0"}], "reasoning_content": ""}
    function = {"name": "bash", "arguments": "{}", "thought_signature": "c2ln"}
    call = {"id": "c1", "type": "function", "function": function, "extra_content": {"google": "c2ln"}}
    refusal = fails(400, "property 'reasoning_content' is unsupported")
    replies = talk(server, says(None, tool_calls=[call], **added), refusal, turns=2)
    whole = {"role": "assistant", "content": None, "tool_calls": [call], **added}
    assert replies[0].reasoning == "Hmm."
    assert server.requests[1]["messages"][2] == whole
    del whole["reasoning_content"]
    assert server.requests[2]["messages"][2] == whole


def test_responses_sends_back_the_items_as_they_came(server):
    items = [REASONING, SAID | {"phase": "commentary"}, CALL]
    first, _ = talk(server, response(*items), response(SAID), api="responses", turns=2)
    assert first.calls[0].arguments == {"command": "ls"}
    before, after = server.requests
    assert after["input"] == [
        *before["input"],
        *items,
        {"type": "function_call_output", "call_id": "c1", "output": "out"},
    ]
    assert (after["store"], after["include"]) == (False, ["reasoning.encrypted_content"])
    assert after["prompt_cache_key"] == before["prompt_cache_key"]


def test_anthropic_gets_its_thinking_back_and_caches_the_task_and_the_history(server):
    blocks = [THINKING, USE, REDACTED, USE | {"id": "t2"}]
    talk(server, message({"type": "text", "text": ""}, *blocks), HELLO["anthropic"], api="anthropic", turns=2)
    cached = {"cache_control": {"type": "ephemeral"}}
    result = {"type": "tool_result", "content": "out"}
    assert server.requests[1]["messages"] == [
        {"role": "user", "content": [{"type": "text", "text": "Finish the job."} | cached]},
        {"role": "assistant", "content": blocks},
        {"role": "user", "content": [result | {"tool_use_id": "t1"}, result | {"tool_use_id": "t2"} | cached]},
    ]


def test_claude_behind_a_router_is_cached_unless_the_router_refuses(server):
    talk(server, fails(400, "Unknown parameter: cache_control"), name="anthropic/claude-opus-5")
    assert ["cache_control" in request for request in server.requests] == [True, False]


@pytest.mark.parametrize(
    ("api", "first", "complaint"),
    [
        ("anthropic", message(REDACTED, USE), "Invalid `signature` in `thinking` block"),
        ("responses", response(REASONING, CALL), "invalid_encrypted_content"),
    ],
)
def test_thinking_that_the_server_no_longer_takes_is_left_out(server, api, first, complaint):
    talk(server, first, fails(400, complaint), HELLO[api], api=api, turns=2)
    assert ["c2VjcmV0" in str(request) for request in server.requests] == [False, True, False]
    assert "command" in str(server.requests[2].get("input") or server.requests[2]["messages"])


CUT = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}


@pytest.mark.parametrize(
    ("api", "cut"),
    [("anthropic", message(USE, stop="max_tokens")), ("responses", response(CALL | {"arguments": '{"comm'}, **CUT))],
)
def test_half_a_call_has_no_arguments(server, api, cut):
    first, _ = talk(server, cut, HELLO[api], api=api, turns=2)
    assert first.calls[0].arguments is None
    assert '{"comm' not in str(server.requests[1])


STARVED = {
    "chat": says("", finish="length"),
    "responses": response(REASONING, **CUT),
    "anthropic": message(THINKING, stop="max_tokens"),
}


def limits(server):
    return [request.get("max_tokens") or request["max_output_tokens"] for request in server.requests]


@pytest.mark.parametrize("api", STARVED)
def test_a_starved_reply_is_asked_for_again_and_both_are_paid(server, api):
    (reply,) = talk(server, STARVED[api], HELLO[api], api=api, usd_per_million=(1, 0))
    assert (reply.text, reply.usage.input_tokens, reply.prompt_tokens, reply.usage.usd) == ("Hello.", 2000, 1000, 0.002)
    assert limits(server) == [4096, 32_000]


@pytest.mark.parametrize("api", STARVED)
def test_the_user_s_own_limit_is_kept_and_the_history_stays_valid(server, api):
    first, _ = talk(server, STARVED[api], HELLO[api], api=api, max_reply_tokens=100, turns=2)
    assert first.is_starved and limits(server) == [100, 100]
    history = str(server.requests[1].get("input") or server.requests[1]["messages"])
    assert "(no reply)" in history and "c2" not in history


def test_the_limit_grows_only_so_far(server):
    (reply,) = talk(server, *[STARVED["chat"]] * 9)
    assert reply.is_starved and limits(server) == [4096, 32_000, 64_000]


@pytest.mark.parametrize("complaint", ["max_tokens is too large: it supports at most 8192", "context length exceeded"])
def test_a_thinking_model_gets_as_much_room_as_its_server_has(server, complaint):
    thought = says("Hello.", reasoning="Hmm.")
    talk(server, thought, *[fails(400, complaint)] * 2, thought, thought, turns=3)
    assert limits(server) == [4096, 32_000, 16_000, 8000, 8000]


def test_a_server_that_asks_for_responses_gets_them(server):
    talk(server, USE_RESPONSES, response(CALL), response(SAID), turns=2)
    assert server.paths == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]


def test_advice_that_the_server_cannot_follow_itself_is_the_error(server):
    with pytest.raises(ModelServerError, match="Function tools"):
        talk(server, USE_RESPONSES, fails(404, "Not found"))


def test_the_api_that_the_user_chose_is_kept(server):
    with pytest.raises(ModelRefused, match="--api responses"):
        talk(server, fails(404, "This model is only supported in v1/responses."), api="chat")


def test_a_failed_response_is_tried_again(server):
    failed = response(status="failed", error={"code": "server_error"})
    assert talk(server, failed, response(SAID), api="responses")[0].text == "Hello."


def test_the_command_keeps_openai_s_server_from_anthropic_s_key(server, engine, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    server.in_order(message(USE | {"input": {"command": "touch done"}}), HELLO["anthropic"])
    done = replay_json("solve", write_task(), "--model", "scripted", "--api", "anthropic", "--reasoning-effort", "low")
    assert done["trials"][0]["reward"] == 1
    assert server.requests[0]["output_config"] == {"effort": "low"}


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:p@ss@models.example/v1?key=secret#secret", "https://models.example/v1"),
        ("http://token@[::1]:8000/a@b/", "http://[::1]:8000/a@b/"),
    ],
)
def test_an_address_is_shown_without_its_secrets(url, shown):
    assert public_url(url) == shown


@pytest.mark.parametrize("api", HELLO)
def test_an_error_names_the_server_without_its_password(server, api):
    server.answer(lambda _: fails(401, "No."))
    model = Model("scripted", server.url.replace("//", "//me:hunter2@"), api=api)
    with closing(ModelClient(model)) as client, pytest.raises(ModelRefused) as refused:
        client.complete([Message("user", "Hi.")])
    assert server.url.removesuffix("/v1") in str(refused.value)
    assert "hunter2" not in str(refused.value)
