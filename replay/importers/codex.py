"""Codex's rollouts, and what `codex exec --json` prints."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from replay.importers.builder import Builder, Imported
from replay.importers.calls import Call, Result
from replay.importers.chat import add_message
from replay.importers.fields import dig, string, table, text_of, time_of
from replay.importers.source import Source
from replay.importers.tools import ToolMap

LOGIN_SHELL = ["/bin/bash", "-lc"]
_INJECTED = re.compile(
    r"\s*(<(environment_context|user_instructions|permissions|turn_aborted|skill|user_shell)|# AGENTS\.md)"
)
_TYPES = ("session_meta", "turn_context", "response_item", "thread.started", "item.started", "item.completed")


def recognises(record: dict[str, Any]) -> bool:
    return (
        record.get("type") in _TYPES or "record_type" in record or {"id", "instructions", "timestamp"} <= record.keys()
    )


def _add_event(builder: Builder, item: dict[str, Any], *, ended: bool) -> None:
    kind, item_id = item.get("type"), str(item.get("id"))
    if kind == "agent_message" and ended:
        builder.say("agent", text_of(item.get("text")))
    elif kind == "command_execution":
        if item_id not in builder.run.notes:
            builder.say("agent", "")
            builder.call(Call("exec_command", {"cmd": item.get("command")}, item_id))
        builder.run.notes[item_id] = True
        if ended:
            said = (
                "rejected by the user" if item.get("status") == "declined" else text_of(item.get("aggregated_output"))
            )
            builder.answer(item_id, Result(said, details={"exit_code": item.get("exit_code")}))
    elif kind in ("file_change", "mcp_tool_call") and ended:
        name = kind if kind == "file_change" else f"mcp__{item.get('server')}__{item.get('tool')}"
        result = Result(text_of(item.get("result")), item.get("status") == "failed")
        builder.call(Call(name, table(item.get("arguments")), result=result))


def read(records: Iterable[dict[str, Any]], source: Source, mapping: ToolMap) -> Iterator[Imported]:
    builder = Builder(source, mapping, "codex", "codex", "fresh")
    cwd, seen = None, set()
    for record in records:
        kind, time = record.get("type"), time_of(record.get("timestamp"))
        # The first rollouts had no envelope around their items.
        item = table(record.get("payload")) or record
        if item.get("call_id"):
            if (key := hash((str(item["call_id"]), str(item.get("type")), time, str(item.get("arguments"))))) in seen:
                continue
            seen.add(key)
        text = text_of(item.get("content")) if item.get("role") == "user" else ""
        stated = re.search(r"<cwd>(.+)</cwd>", text) if _INJECTED.match(text) else None
        if kind in ("session_meta", "turn_context", None) or stated:
            cwd = string(item.get("cwd"), stated and stated[1], cwd)
            builder.about(workdir=cwd, model=string(item.get("model")), agent_version=string(item.get("cli_version")))
            builder.about(commit=string(dig(item, "git", "commit_hash")), branch=string(dig(item, "git", "branch")))
        if kind in ("item.started", "item.completed"):
            _add_event(builder, table(record.get("item")), ended=kind == "item.completed")
        elif text and _INJECTED.match(text):
            builder.say("system", text, time)
        elif text:
            builder.ask(text, time)
        elif kind == "response_item" or item is record:
            if str(item.get("type")).endswith("_call") and builder.is_answered:
                builder.say("agent", "", time)
            add_message(builder, item, time, None if cwd == builder.trajectory.workdir else cwd)
    yield builder.finish(interpreter=LOGIN_SHELL)
