"""The Agent Trajectory Interchange Format: a lenient reader's view of it, and our own recordings in it."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, fields
from datetime import UTC, datetime
from typing import IO, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, TypeAdapter, model_validator

from replay.core.textfiles import parse_json
from replay.core.trajectory import Action, Evidence, Skipped, Trajectory, Turn, Usage

EXTRA_KEY = "recovery_replay"
FORMAT_VERSION = 1
_INDENTED_STEPS = 5000

# For each kind of action, this gives the tool that stands for it, and the argument that holds its text.
_TOOLS = {
    "command": ("bash", "command"),
    "keys": ("type", "keys"),
    "write": ("write", "content"),
    "edit": ("edit", None),
    "patch": ("apply_patch", "input"),
}
_KINDS = {tool: (kind, argument) for kind, (tool, argument) in _TOOLS.items()}
# The fields of an action that ATIF has no place for go under the `extra` of its result or of its call.
_RESULT_EXTRA = ("status", "exit_code")
_ELSEWHERE = ("kind", "text", "output", "path", "edits", *_RESULT_EXTRA)
_CALL_EXTRA = {each.name: each.default for each in fields(Action) if each.name not in _ELSEWHERE}
_SKIPPED_DEFAULTS = {each.name: each.default for each in fields(Skipped)}
_EVIDENCE = TypeAdapter(list[Evidence])
# Ids are digests of the text, so any other field is written only where it has a value of its own.
_ALWAYS_WRITTEN = {
    "format",
    "origin",
    "task",
    "recovers",
    "shell",
    "opening_keys",
    "hostname",
    "manifest",
    "reward",
    "tests",
    "skipped",
}
# No text of the run's can match, because its quotes are escaped.
_WHOLE_SECONDS = re.compile(r'_sec": \d+(?=[,}\n])')
_METRICS = {
    "input_tokens": "prompt_tokens",
    "cached_tokens": "cached_tokens",
    "output_tokens": "completion_tokens",
    "usd": "cost_usd",
}


def _join_parts(content: Any) -> Any:
    if isinstance(content, list):
        return "".join(_text_of_part(part) for part in content)
    return content


def _text_of_part(part: Any) -> str:
    if isinstance(part, dict):
        return str(part.get("text") or "")
    return str(part)


def _with_zone(time: datetime) -> datetime:
    if time.tzinfo:
        return time
    return time.replace(tzinfo=UTC)


def as_arguments(given: Any) -> dict[str, Any]:
    """Return a call's arguments, which may be JSON in a string. Anything but an object is put under `input`."""
    if isinstance(given, str) and given.lstrip().startswith("{"):
        with suppress(ValueError):
            given = parse_json(given)
    if isinstance(given, dict):
        return given
    if given in (None, ""):
        return {}
    return {"input": given}


_Text = Annotated[str, BeforeValidator(_join_parts)]
_Arguments = Annotated[dict[str, Any], BeforeValidator(as_arguments)]
_Timestamp = Annotated[datetime, AfterValidator(_with_zone)]


class _Object(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    extra: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None}


class Call(_Object):
    tool_call_id: str = ""
    function_name: str
    arguments: _Arguments = {}


class Result(_Object):
    source_call_id: str | None = None
    content: _Text | None = None
    subagent_trajectory_ref: list[dict[str, Any]] = []


_NO_RESULT = Result()


class Observation(_Object):
    results: list[Result] = []


class Step(_Object):
    source: Literal["system", "user", "agent"]
    message: _Text = ""
    timestamp: _Timestamp | None = None
    model_name: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[Call] = []
    observation: Observation = Observation()
    metrics: dict[str, Any] | None = None
    is_copied_context: bool = False

    @property
    def usage(self) -> Usage | None:
        if self.metrics is None:
            return None
        return Usage(**{ours: self.metrics.get(theirs) for ours, theirs in _METRICS.items()})

    def to_turn(self, actions: list[Action], feedback: str | None) -> Turn:
        return Turn(
            source=self.source,
            message=self.message,
            timestamp=self.timestamp,
            reasoning=self.reasoning_content,
            actions=actions,
            feedback=feedback,
            usage=self.usage,
        )


class Agent(_Object):
    name: str = "unknown"
    version: str = "unknown"
    model_name: str | None = None


class Document(_Object):
    agent: Agent = Agent()
    steps: list[Step]
    continued_trajectory_ref: str | None = None
    trajectory_id: str | None = None
    subagent_trajectories: list["Document"] = []

    @property
    def own_steps(self) -> list[Step]:
        """The steps without those that were copied from an earlier part of the run."""
        return [step for step in self.steps if not step.is_copied_context]


# Writing. Ids are digests of this text, so its keys, their order and the indents must stay as they are.


def dumps(trajectory: Trajectory) -> str:
    return "".join(chunks(trajectory))


def digest(trajectory: Trajectory) -> str:
    """Return the id under which the trajectory is stored. It may have another once it is read back."""
    return _digest_of(chunks(trajectory))


def cache_key(trajectory: Trajectory) -> str:
    """Return a digest that is the same before and after the trajectory is stored.

    An importer may set a time of 2, which is read back as 2.0. Stored ids hash the 2, so `digest` must tell them apart.
    """
    return _digest_of(_WHOLE_SECONDS.sub(r"\g<0>.0", chunk) for chunk in chunks(trajectory))


def _digest_of(texts: Iterable[str]) -> str:
    content = hashlib.sha256()
    for chunk in texts:
        content.update(chunk.encode())
    return content.hexdigest()[:16]


def chunks(trajectory: Trajectory) -> Iterator[str]:
    """Yield the run as strict ATIF, a step at a time. What the format has no field for goes under `extra`."""
    extra = {EXTRA_KEY: {"version": FORMAT_VERSION, **_root_extra(trajectory)}}
    agent = _present(name=trajectory.agent, version=trajectory.agent_version, model_name=trajectory.model)
    yield f'{{\n "schema_version": "ATIF-v1.8",\n "agent": {_indented(agent, 1)},\n "steps": ['
    separator = ""
    for number, turn in enumerate(trajectory.turns, 1):
        yield f"{separator}\n  {_step_text(number, turn)}"
        separator = ","
    yield f'\n ],\n "extra": {_indented(extra, 1)}\n}}\n'


def _root_extra(trajectory: Trajectory) -> dict[str, Any]:
    given = trajectory.model_dump(mode="json", exclude={"turns", "agent", "agent_version", "model", "evidence"})
    given["skipped"] = [_unusual(each, _SKIPPED_DEFAULTS) for each in trajectory.skipped]
    given["evidence"] = _EVIDENCE.dump_python(trajectory.evidence, mode="json", exclude_defaults=True)
    extra = {}
    for name, value in given.items():
        if name in _ALWAYS_WRITTEN or value != Trajectory.model_fields[name].default:
            extra[name] = value
    # The same run must give the same text, and so the same id, however its keys were ordered.
    for name in ("manifest", "tests", "env"):
        if extra.get(name):
            extra[name] = dict(sorted(extra[name].items()))
    return extra


def _step_text(number: int, turn: Turn) -> str:
    step = _step(number, turn)
    # Indenting is several times slower, and nobody reads that far.
    if number > _INDENTED_STEPS:
        return json.dumps(step, ensure_ascii=False)
    return _indented(step, 2)


def _step(number: int, turn: Turn) -> dict[str, Any]:
    calls, results = [], []
    for index, action in enumerate(turn.actions, 1):
        call_id = f"call_{number}_{index}"
        calls.append(_call(call_id, action))
        extra = _unusual(action, dict.fromkeys(_RESULT_EXTRA))
        if action.output is not None or extra:
            results.append(_present(source_call_id=call_id, content=action.output, extra=extra))
    if turn.feedback is not None:
        results.append({"content": turn.feedback})
    timestamp = turn.timestamp.isoformat() if turn.timestamp else None
    # ATIF allows these two only in the agent's steps.
    reasoning, metrics = None, None
    if turn.source == "agent":
        reasoning, metrics = turn.reasoning, _metrics(turn.usage)
    return _present(
        step_id=number,
        timestamp=timestamp,
        source=turn.source,
        message=turn.message,
        reasoning_content=reasoning,
        tool_calls=calls,
        observation=_present(results=results),
        metrics=metrics,
    )


def _call(call_id: str, action: Action) -> dict[str, Any]:
    tool, text_argument = _TOOLS[action.kind]
    arguments = _present(path=action.path, edits=[_present(**asdict(edit)) for edit in action.edits])
    if text_argument:
        arguments[text_argument] = action.text
    return _present(tool_call_id=call_id, function_name=tool, arguments=arguments, extra=_unusual(action, _CALL_EXTRA))


def _metrics(usage: Usage | None) -> dict[str, Any]:
    if usage is None:
        return {}
    return _present(**{theirs: getattr(usage, ours) for ours, theirs in _METRICS.items()})


def _present(**given: Any) -> dict[str, Any]:
    """Return the arguments that are not null or an empty collection."""
    return {name: value for name, value in given.items() if value not in (None, [], {})}


def _unusual(item: object, defaults: dict[str, Any]) -> dict[str, Any]:
    """Return those of the item's fields that differ from their defaults."""
    return {name: getattr(item, name) for name, default in defaults.items() if getattr(item, name) != default}


def _indented(value: Any, depth: int) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False).replace("\n", "\n" + " " * depth)


# Reading what was written here


def read_root_extra(file: IO[bytes]) -> dict[str, Any]:
    """Return our fields from what `chunks` wrote, without reading its steps into memory. Raises ValueError."""
    first_line = next((line for line in file if line.startswith(b' "extra": ')), b"")
    rest = json.loads(b"{" + first_line + file.read())
    return dict(rest["extra"][EXTRA_KEY])


def from_recording(document: Document) -> Trajectory:
    """Return the trajectory that `dumps` wrote as this document. Raises ValueError."""
    extra = document.extra[EXTRA_KEY]
    if not isinstance(extra, dict) or extra.get("version") != FORMAT_VERSION:
        raise ValueError("it was recorded in a format that this release does not know. Upgrade recovery-replay")
    turns = [_recorded_turn(number, step) for number, step in enumerate(document.steps, 1)]
    agent = document.agent
    return Trajectory.model_validate(
        extra | {"agent": agent.name, "agent_version": agent.version, "model": agent.model_name, "turns": turns}
    )


def _recorded_turn(number: int, step: Step) -> Turn:
    results = {result.source_call_id: result for result in step.observation.results}
    actions = []
    for call in step.tool_calls:
        if call.function_name not in _KINDS:
            raise ValueError(f"step {number} calls the unknown tool {call.function_name!r}. Restore the recording")
        actions.append(_recorded_action(call, results.get(call.tool_call_id, _NO_RESULT)))
    feedback = results.get(None, _NO_RESULT).content
    return step.to_turn(actions, feedback)


def _recorded_action(call: Call, result: Result) -> Action:
    kind, text_argument = _KINDS[call.function_name]
    given = call.extra | result.extra
    given.update(kind=kind, text="", output=result.content)
    if text_argument:
        given["text"] = call.arguments.get(text_argument)
    for name in ("path", "edits"):
        if name in call.arguments:
            given[name] = call.arguments[name]
    return Action(**given)
