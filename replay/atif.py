"""The Agent Trajectory Interchange Format: a lenient reader's view of it, and our own recordings in it."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from replay.trajectory import Action, Trajectory, Turn, Usage

EXTRA_KEY = "recovery_replay"
FORMAT_VERSION = 1

_TOOLS = {"command": ("bash", "command"), "keys": ("type", "keys")}
_CALL_EXTRA = {"named_key", "wait_sec", "pause_sec", "timeout_sec"}
_RESULT_EXTRA = {"status", "exit_code"}
_METRICS = {
    "input_tokens": "prompt_tokens",
    "cached_tokens": "cached_tokens",
    "output_tokens": "completion_tokens",
    "usd": "cost_usd",
}


def _join_parts(content: Any) -> Any:
    if isinstance(content, list):
        return "".join(str(part.get("text") or "") if isinstance(part, dict) else str(part) for part in content)
    return content


_Text = Annotated[str, BeforeValidator(_join_parts)]
_Arguments = Annotated[dict[str, Any], BeforeValidator(lambda v: json.loads(v) if isinstance(v, str) else v)]
_Timestamp = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]


class _Object(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    extra: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: Any) -> Any:
        return (
            {key: value for key, value in fields.items() if value is not None} if isinstance(fields, dict) else fields
        )


class Call(_Object):
    tool_call_id: str = ""
    function_name: str
    arguments: _Arguments = {}


class Result(_Object):
    source_call_id: str | None = None
    content: _Text | None = None


class Observation(_Object):
    results: list[Result] = []


class Step(_Object):
    source: Literal["system", "user", "agent"]
    message: _Text = ""
    timestamp: _Timestamp | None = None
    reasoning_content: str | None = None
    tool_calls: list[Call] = []
    observation: Observation = Observation()
    metrics: dict[str, Any] | None = None
    is_copied_context: bool = False

    def to_turn(self, actions: list[Action], feedback: str | None) -> Turn:
        metrics = self.metrics
        return Turn(
            source=self.source,
            message=self.message,
            timestamp=self.timestamp,
            reasoning=self.reasoning_content,
            actions=actions,
            feedback=feedback,
            usage=None if metrics is None else Usage(**{ours: metrics.get(key) for ours, key in _METRICS.items()}),
        )


class Agent(_Object):
    name: str = "unknown"
    version: str = "unknown"
    model_name: str | None = None


class Document(_Object):
    agent: Agent = Agent()
    steps: list[Step]
    continued_trajectory_ref: str | None = None


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def _step(number: int, turn: Turn) -> dict[str, Any]:
    calls, results = [], []
    for index, action in enumerate(turn.actions, 1):
        call_id = f"call_{number}_{index}"
        tool, argument = _TOOLS[action.kind]
        extra = action.model_dump(include=_CALL_EXTRA, exclude_defaults=True)
        calls.append(_present(tool_call_id=call_id, function_name=tool, arguments={argument: action.text}, extra=extra))
        extra = action.model_dump(include=_RESULT_EXTRA, exclude_none=True)
        if action.output is not None or extra:
            results.append(_present(source_call_id=call_id, content=action.output, extra=extra))
    if turn.feedback is not None:
        results.append({"content": turn.feedback})
    by_agent = turn.source == "agent"
    usage = turn.usage if by_agent else None
    return _present(
        step_id=number,
        timestamp=turn.timestamp and turn.timestamp.isoformat(),
        source=turn.source,
        message=turn.message,
        reasoning_content=turn.reasoning if by_agent else None,
        tool_calls=calls,
        observation=_present(results=results),
        metrics=usage and _present(**{key: getattr(usage, ours) for ours, key in _METRICS.items()}),
    )


def dumps(trajectory: Trajectory) -> str:
    """Strict ATIF. What the format has no field for goes under `extra`."""
    rest = trajectory.model_dump(mode="json", exclude={"turns", "agent", "agent_version", "model"})
    # The same run must give the same text, and so the same id, however its keys were ordered.
    rest |= {name: dict(sorted(rest[name].items())) for name in ("manifest", "tests") if rest[name]}
    document = {
        "schema_version": "ATIF-v1.8",
        "agent": _present(name=trajectory.agent, version=trajectory.agent_version, model_name=trajectory.model),
        "steps": [_step(number, turn) for number, turn in enumerate(trajectory.turns, 1)],
        "extra": {EXTRA_KEY: {"version": FORMAT_VERSION, **rest}},
    }
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def digest(trajectory: Trajectory) -> str:
    return hashlib.sha256(dumps(trajectory).encode()).hexdigest()[:16]


def from_recording(document: Document) -> Trajectory:
    """The inverse of `dumps`. Raises ValueError."""
    fields = document.extra[EXTRA_KEY]
    if not isinstance(fields, dict) or fields.get("version") != FORMAT_VERSION:
        raise ValueError("it was recorded in a format that this release does not know. Upgrade recovery-replay")
    kinds = {tool: (kind, argument) for kind, (tool, argument) in _TOOLS.items()}
    turns = []
    for number, step in enumerate(document.steps, 1):
        results = {result.source_call_id: result for result in step.observation.results}
        actions = []
        for call in step.tool_calls:
            if call.function_name not in kinds:
                raise ValueError(f"step {number} calls the unknown tool {call.function_name!r}. Restore the recording")
            kind, argument = kinds[call.function_name]
            result = results.get(call.tool_call_id, Result())
            known = {"kind": kind, "text": call.arguments.get(argument), "output": result.content}
            actions.append(Action.model_validate(call.extra | result.extra | known))
        turns.append(step.to_turn(actions, results.get(None, Result()).content))
    agent = document.agent
    return Trajectory.model_validate(
        fields | {"agent": agent.name, "agent_version": agent.version, "model": agent.model_name, "turns": turns}
    )
