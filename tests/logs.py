"""Scripted logs in each agent's format. A step is (tool, arguments, result), with what the format adds after it."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

TASK = "Do the task."
BEGAN = datetime(2026, 3, 1, 10, tzinfo=UTC)


def at(seconds):
    return (BEGAN + timedelta(seconds=seconds)).isoformat()


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def write_lines(records, name="log.jsonl"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(lines(records))
    return Path(name)


def sh(command, output="", **more):
    """A step of Claude Code's."""
    return "Bash", {"command": command}, output, {"is_error": output.startswith("Exit code")} | more


def claude(*steps, cwd="/app", start=0, **common):
    common = {"cwd": cwd, "sessionId": "session", "version": "2.1.17"} | common
    prefix = common.get("agentId", "")
    records = [{"type": "user", "message": {"role": "user", "content": TASK}}]
    for number, (name, arguments, said, *more) in enumerate(steps):
        more = dict(*more)
        call = {"type": "tool_use", "id": more.pop("id", f"t{number}"), "name": name, "input": arguments}
        records.append({"type": "assistant", "message": {"role": "assistant", "model": "scripted", "content": [call]}})
        if said is not None:
            result = {
                "type": "tool_result",
                "tool_use_id": call["id"],
                "content": said,
                "is_error": more.pop("is_error", False),
            }
            records.append({"type": "user", "message": {"role": "user", "content": [result]}, **more})
    return [common | {"uuid": f"{prefix}u{n}", "timestamp": at(start + n)} | each for n, each in enumerate(records)]


def codex_output(output="", code=0):
    ending = f"exited with code {code}" if isinstance(code, int) else f"running with session ID {code}"
    return f"Chunk ID: 1\nWall time: 0.05 seconds\nProcess {ending}\nOutput:\n{output}"


def codex(*steps, **meta):
    def user(text):
        return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}

    items = [user("<environment_context>injected</environment_context>"), user(TASK)]
    for number, (name, arguments, said) in enumerate(steps):
        kind = "custom_tool_call" if isinstance(arguments, str) else "function_call"
        given = {"input": arguments} if isinstance(arguments, str) else {"arguments": json.dumps(arguments)}
        items.append({"type": kind, "name": name, "call_id": f"c{number}", **given})
        items.append({"type": f"{kind}_output", "call_id": f"c{number}", "output": said})
    records = [{"type": "session_meta", "payload": {"id": "s", "cwd": "/app", **meta}}]
    records += [{"type": "response_item", "payload": item} for item in items]
    return [{"timestamp": at(n)} | each for n, each in enumerate(records)]


def openclaw(*steps):
    messages = [{"role": "user", "content": [{"type": "text", "text": TASK}]}]
    for number, (name, arguments, said, *details) in enumerate(steps):
        call = {"type": "toolCall", "id": f"c{number}", "name": name, "arguments": arguments}
        result = {"toolCallId": call["id"], "isError": False, "content": [{"type": "text", "text": said}]}
        messages += [
            {"role": "assistant", "content": [call]},
            {"role": "toolResult", "details": dict(*details), **result},
        ]
    records = [{"type": "message", "id": f"m{n}", "timestamp": at(n), "message": m} for n, m in enumerate(messages)]
    return [{"type": "session", "version": 3, "cwd": "/app"}, *records]


def openai(*steps):
    messages = [{"role": "user", "content": TASK}]
    for number, (name, arguments, said) in enumerate(steps):
        call = {"id": f"c{number}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages += [{"role": "tool", "tool_call_id": call["id"], "content": said}] * (said is not None)
    return messages


def anthropic(*steps):
    return {"model": "scripted", "system": "Be brief.", "messages": [record["message"] for record in claude(*steps)]}


def mini(*exchanges, **environment):
    messages = [
        {"role": "system", "content": "-"},
        {"role": "user", "content": f"Please solve this issue: {TASK}\n\nYou can execute bash commands"},
    ]
    for reply, seen in exchanges:
        messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": seen}]
    config = {"environment": {"cwd": "/app", **environment}}
    return {"info": {"config": config}, "messages": messages, "trajectory_format": "mini-swe-agent-1"}


def swe_agent(*steps):
    state = {"working_dir": "/app"}
    history = [
        {"role": "user", "content": "a demonstration", "is_demo": True},
        {"role": "user", "content": f"Here:\nISSUE:\n{TASK}\n\nINSTRUCTIONS:\n-"},
    ]
    return {"history": history, "trajectory": [{"action": a, "observation": o, "state": state} for a, o in steps]}


def openhands(*steps):
    events = [{"source": "user", "action": "message", "args": {"content": TASK}}]
    for name, arguments, said, *extras in steps:
        events.append({"source": "agent", "action": name, "args": arguments})
        events.append({"observation": name, "cause": len(events) - 1, "content": said, "extras": dict(*extras)})
    return [{"id": n, "timestamp": at(n)} | event for n, event in enumerate(events)]


def otlp(*steps, trace="t1"):
    def span(number, attributes):
        nanos = int(BEGAN.timestamp() + number) * 10**9
        listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        return {
            "traceId": trace,
            "spanId": f"s{number}",
            "name": "x",
            "startTimeUnixNano": str(nanos),
            "attributes": listed,
        }

    asked = [{"role": "user", "parts": [{"type": "text", "content": TASK}]}]
    spans = [span(0, {"gen_ai.input.messages": json.dumps(asked)})]
    for number, (name, arguments, said) in enumerate(steps, 1):
        given = {"gen_ai.tool.call.arguments": json.dumps(arguments), "gen_ai.tool.call.result": said}
        spans.append(span(number, {"gen_ai.tool.name": name, **given}))
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans[::-1]}]}]}


def atif(agent, *steps, version="1.7"):
    listed = [{"source": "user", "message": TASK}]
    for number, (name, arguments, said, *more) in enumerate(steps):
        call = {"tool_call_id": f"c{number}", "function_name": name, "arguments": arguments}
        seen = {"results": [{"source_call_id": f"c{number}", "content": said}]}
        listed.append({"source": "agent", "message": "", "tool_calls": [call], "observation": seen} | dict(*more))
    steps = [{"step_id": n} | step for n, step in enumerate(listed, 1)]
    return {"schema_version": f"ATIF-v{version}", "agent": {"name": agent, "version": "1"}, "steps": steps}


def window(path, *rows):
    """What SWE-agent shows of a file."""
    return f"[File: {path} ({len(rows)} lines total)]\r\n" + "".join(f"{n}:{row}\r\n" for n, row in enumerate(rows, 1))
