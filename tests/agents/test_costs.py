"""What a call used and what it cost. The expected dollars are worked out from the providers' published rates."""

import json
import random

import pytest

from replay.agents.models.prices import priced
from replay.agents.models.usage import usage_on_wire
from replay.agents.spec import Model

LOCAL = "http://127.0.0.1:11434/v1"


def cost(name, usage, url=LOCAL, **answer):
    return priced(Model(name, url), usage_on_wire(json.dumps({"usage": usage, **answer}).encode()))


def stream(*events):
    return "".join(f"event: x\r\ndata: {json.dumps(event)}\r\n\r\n" for event in events).encode() + b"data: [DONE]\n"


def test_anthropic_s_cache_is_part_of_the_input_and_each_lifetime_has_its_price():
    usage = {
        "input_tokens": 10,
        "cache_read_input_tokens": 2000,
        "cache_creation_input_tokens": 700,
        "cache_creation": {"ephemeral_5m_input_tokens": 300, "ephemeral_1h_input_tokens": 400},
        "output_tokens": 50,
    }
    used = cost("claude-sonnet-4-5", usage)
    assert (used.input_tokens, used.cached_tokens) == (2710, 2000)
    assert used.usd == pytest.approx((10 * 3 + 2000 * 0.3 + 300 * 3.75 + 400 * 6 + 50 * 15) / 1e6)


@pytest.mark.parametrize(("given", "made"), [("prompt", "completion"), ("input", "output")], ids=["chat", "responses"])
def test_openai_s_cache_writes_cost_a_quarter_more(given, made):
    def usd(**details):
        usage = {f"{given}_tokens": 1000, f"{made}_tokens": 0, f"{given}_tokens_details": details}
        return cost("gpt-5.6-sol", usage).usd

    assert usd(cache_write_tokens=1000) == pytest.approx(1.25 * usd())
    assert usd(cached_tokens=1000) == pytest.approx(0.1 * usd())


@pytest.mark.parametrize(
    "counts",
    [
        {"completion_tokens": 520, "total_tokens": 620, "completion_tokens_details": {"reasoning_tokens": 500}},
        {"completion_tokens": 320, "total_tokens": 620, "completion_tokens_details": {"reasoning_tokens": 200}},
        {"completion_tokens": 20, "total_tokens": 620},
        {"completion_tokens": 20, "completion_tokens_details": {"reasoning_tokens": 500}},
    ],
    ids=["within the output", "beside the output", "only in the total", "no total"],
)
def test_reasoning_is_billed_once(counts):
    used = cost("o1", {"prompt_tokens": 100, **counts})
    assert (used.output_tokens, used.usd) == (520, pytest.approx((100 * 15 + 520 * 60) / 1e6))


USAGE = {"prompt_tokens": 1000, "completion_tokens": 10}


@pytest.mark.parametrize("name", ["gpt-oss-20b", "deepseek-r1", "deepseek-chat", "mistral-nemo", "kimi-k2.5"])
@pytest.mark.parametrize("url", [LOCAL, "https://models.example/v1"])
def test_an_open_model_on_the_user_s_server_has_no_price(name, url):
    assert cost(name, USAGE, url).usd is None


def test_the_server_may_be_named_by_the_variable(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", LOCAL)
    assert cost("deepseek-chat", USAGE, None).usd is None
    monkeypatch.setenv("OPENAI_BASE_URL", "https://api.deepseek.com/v1")
    assert cost("deepseek-chat", USAGE, None).usd > 0


@pytest.mark.parametrize("mark", [{"system_fingerprint": "fp_ollama"}, {"timings": {}}])
def test_a_local_model_under_a_hosted_model_s_name_has_no_price(mark):
    assert cost("gpt-4o", USAGE, **mark).usd is None


def test_a_slower_tier_is_cheaper():
    assert cost("gpt-5.6-sol", USAGE, service_tier="flex").usd == pytest.approx(cost("gpt-5.6-sol", USAGE).usd / 2)


def test_a_stated_cost_is_taken_with_what_the_user_s_own_key_paid():
    upstream = {"cost": 0.1, "cost_details": {"upstream_inference_cost": 2}}
    assert cost("gpt-4o", USAGE | upstream).usd == 0.1
    assert cost("gpt-4o", USAGE | upstream | {"is_byok": True}).usd == 2.1


@pytest.mark.parametrize(
    "events",
    [
        [
            {"message": {"usage": {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1}}},
            {"delta": {"text": 'data: {"usage": {"input_tokens": 9}}\u2028'}},
            {"usage": {"input_tokens": None, "output_tokens": 7}},
        ],
        [
            {"response": {"usage": None}},
            {
                "response": {
                    "usage": {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 40}, "output_tokens": 7}
                }
            },
        ],
        [{"usage": None}, {"usage": {"prompt_tokens": 100, "prompt_cache_hit_tokens": 40, "completion_tokens": 7}}],
    ],
    ids=["anthropic", "responses", "chat"],
)
def test_a_stream_is_counted_once(events):
    used = usage_on_wire(stream(*events))
    assert (used.input_tokens, used.cached_tokens, used.output_tokens) == (100, 40, 7)


def test_an_event_on_several_lines_is_counted():
    body = b': waiting\n\ndata: {"usage":\ndata: {"prompt_tokens": 100, "completion_tokens": 7}}\n\ndata: [DONE]\n\n'
    used = usage_on_wire(body)
    assert (used.input_tokens, used.output_tokens) == (100, 7)


@pytest.mark.parametrize("body", [b"", b"\xff", b"[1]", b"data: {", b'{"usage": {"prompt_tokens": 0}}'])
def test_what_was_not_counted_is_unknown(body):
    assert dict(priced(Model("gpt-4o", LOCAL), usage_on_wire(body))) == dict.fromkeys(
        ["input_tokens", "cached_tokens", "output_tokens", "usd"]
    )


def test_no_counts_give_a_crash_or_a_negative_cost():
    chance = random.Random(0)
    names = ["prompt_tokens", "input_tokens", "output_tokens", "total_tokens", "cached_tokens", "cost"]
    names += ["cache_creation_input_tokens", "cache_creation", "reasoning_tokens", "input_tokens_details", "speed"]
    values = [None, -1, 0, 5, 900, 2.5, float("nan"), 10**400, "x", [1], {"ephemeral_1h_input_tokens": 70}]
    for _ in range(500):
        usage = {name: chance.choice(values) for name in chance.sample(names, 7)}
        assert (cost("claude-sonnet-4-5", usage).usd or 0) >= 0, usage


def test_a_cache_that_a_proxy_left_out_of_the_input_is_not_taken_for_reasoning():
    used = cost("claude-sonnet-4-5", USAGE | {"cache_read_input_tokens": 9000, "total_tokens": 10_010})
    assert (used.input_tokens, used.output_tokens) == (10_000, 10)
