"""Reading what a call used from a server's answer, in any of the three APIs, whole or streamed.

The APIs name their counts differently, so the names tell which one answered.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from replay.agents.models.streams import data_in, is_stream
from replay.core.trajectory import Usage

# Providers charge other rates for some values of these, such as the tier `flex`.
_TERMS = ("service_tier", "speed")
# No call is this large, and the database could not hold the sum of many that were.
_MAX_AMOUNT = 1e12


class BilledUsage(Usage):
    """A usage with all else that decides its price. `usd` is the cost that the server stated, if it did."""

    cache_write_tokens: int = 0
    """These are among `input_tokens`."""
    cache_write_1h_tokens: int = 0
    """These are among `cache_write_tokens`."""
    reasoning_tokens: int = 0
    """These are among `output_tokens`."""
    web_searches: int = 0
    terms: dict[str, str] = {}
    is_self_hosted: bool = False
    """The answer bears the mark of Ollama or llama.cpp, which answer to any model's name."""


def usage_on_wire(body: bytes) -> BilledUsage:
    """Return the usage in the body of an answer, which is JSON or a stream of events. It never raises."""
    merged: dict[str, Any] = {}
    counts: dict[str, Any] = {}
    for event in events_in(body):
        # A stream of Responses wraps the answer in `response`, and one of Messages opens with it in `message`.
        answer = _table(event, "response") or _table(event, "message") or event
        merged |= answer
        # A later event has the totals so far, with null or 0 for a count that it does not repeat.
        counts |= {name: count for name, count in _table(answer, "usage").items() if count or name not in counts}
    return read_usage(merged | {"usage": counts})


def events_in(body: bytes) -> Iterator[dict[str, Any]]:
    """Yield the JSON objects in a stream of server-sent events, or the one that is the whole body."""
    for piece in data_in(body) if is_stream(body) else [body]:
        # A stream may end with `[DONE]`, or in the middle of an event.
        with suppress(ValueError, RecursionError):
            event = json.loads(piece)
            if isinstance(event, dict):
                yield event


def read_usage(answer: dict[str, Any]) -> BilledUsage:
    """Return the usage of a whole answer. What the server did not count is unknown."""
    counts = _table(answer, "usage")
    details = _table(counts, "prompt_tokens_details") | _table(counts, "input_tokens_details")
    # Servers that imitate OpenAI's API keep their own names for the cache's counts.
    cached = _count(details | counts, "cached_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens")
    written = _count(details | counts, "cache_write_tokens", "cache_creation_input_tokens") or 0
    input_tokens = _input_tokens(counts)
    if not input_tokens:
        # No prompt is empty, so a count of 0 is a server that does not count.
        return BilledUsage(usd=_stated_usd(counts))
    cache_tokens = (cached or 0) + written
    if cache_tokens > input_tokens:
        # A proxy has passed Anthropic's count on under OpenAI's name.
        input_tokens += cache_tokens
    output_details = _table(counts, "completion_tokens_details") | _table(counts, "output_tokens_details")
    reasoning = _count(output_details | counts, "reasoning_tokens", "thinking_tokens") or 0
    stated = answer | counts
    return BilledUsage(
        input_tokens=input_tokens,
        cached_tokens=cached,
        output_tokens=_output_tokens(counts, input_tokens, reasoning),
        usd=_stated_usd(counts),
        cache_write_tokens=written,
        cache_write_1h_tokens=_count(_table(counts, "cache_creation"), "ephemeral_1h_input_tokens") or 0,
        reasoning_tokens=reasoning,
        web_searches=_count(_table(counts, "server_tool_use"), "web_search_requests") or 0,
        terms={name: stated[name] for name in _TERMS if isinstance(stated.get(name), str)},
        is_self_hosted=answer.get("system_fingerprint") == "fp_ollama" or "timings" in answer,
    )


def total(calls: Sequence[Usage]) -> Usage:
    """Return the sum over the calls. A figure that one call lacks is unknown."""
    totals = {}
    for name in Usage.model_fields:
        figures = [getattr(call, name) for call in calls]
        if None not in figures:
            totals[name] = sum(figures)
    return Usage.model_validate(totals)


def _input_tokens(counts: dict[str, Any]) -> int | None:
    if "prompt_tokens" in counts:
        return _count(counts, "prompt_tokens")
    if "input_tokens_details" in counts:
        return _count(counts, "input_tokens")
    # Anthropic alone counts what the cache read and wrote apart from the input.
    parts = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return sum(_count(counts, part) or 0 for part in parts)


def _output_tokens(counts: dict[str, Any], input_tokens: int, reasoning_tokens: int) -> int | None:
    """Return the output with its reasoning. xAI and Gemini bill the reasoning, but count it only in the total."""
    output_tokens = _count(counts, "completion_tokens", "output_tokens")
    if output_tokens is None:
        return None
    if reasoning_tokens > output_tokens:
        output_tokens += reasoning_tokens
    total_tokens = _count(counts, "total_tokens") or 0
    return max(output_tokens, total_tokens - input_tokens)


def _stated_usd(counts: dict[str, Any]) -> float | None:
    usd = _amount(counts.get("cost"))
    if usd is None or not counts.get("is_byok"):
        return usd
    # With the user's own key for the provider, OpenRouter's `cost` is only its fee.
    upstream_usd = _amount(_table(counts, "cost_details").get("upstream_inference_cost"))
    if upstream_usd is None:
        return None
    return usd + upstream_usd


def _table(holder: dict[str, Any], name: str) -> dict[str, Any]:
    value = holder.get(name)
    return value if isinstance(value, dict) else {}


def _count(holder: dict[str, Any], *names: str) -> int | None:
    """Return the count that stands under any of these names. Proxies write 0 under the ones that they do not use."""
    amounts = [_amount(holder.get(name)) for name in names]
    return max((int(amount) for amount in amounts if amount is not None), default=None)


def _amount(value: object) -> float | None:
    if isinstance(value, int | float) and 0 <= value < _MAX_AMOUNT:
        return value
    return None
