"""A run's messages and actions, with what was observed. Every log format is converted to this."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat

from sandboxes.file_state import FileState

Status = Literal["exited", "running", "timed_out"]


class Action(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    kind: Literal["keys", "command"]
    text: str
    named_key: bool = False
    """`text` names one key, such as `C-c`, and is not typed letter by letter."""
    wait_sec: NonNegativeFloat = 0
    """How long the original waited for it."""
    pause_sec: NonNegativeFloat = 0
    """The time after that until the next action, mostly the model's thinking."""
    timeout_sec: PositiveFloat | None = None
    output: str | None = None
    """None if the log does not show it. On a `terminal`, it is the screen after this and the preceding actions."""
    status: Status | None = None
    exit_code: int | None = None


class Usage(BaseModel):
    """None is unknown. `input_tokens` includes `cached_tokens`."""

    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    usd: float | None = None


class Turn(BaseModel):
    source: Literal["system", "user", "agent"]
    message: str
    timestamp: datetime | None = None
    reasoning: str | None = None
    actions: list[Action] = []
    feedback: str | None = None
    """What the agent was told about a reply, or a part of it, that did not run."""
    usage: Usage | None = None


class Skipped(BaseModel):
    """A call that ran and may have changed state, but that cannot be replayed."""

    tool: str
    before_action: int


class FileChange(BaseModel):
    state: FileState | None
    """None if the path was deleted."""
    action: int | None = None
    """The action during which it last changed."""
    steps: dict[int, str] = {}
    """A digest of its state after each action that changed it."""
    in_use: bool = False
    """A process was still writing it."""
    clockless_digest: str | None = None
    """For text that holds clock times, a digest of the rest."""


Manifest = dict[str, FileChange]


class Trajectory(BaseModel):
    format: str
    """The log format that it came from."""
    agent: str
    agent_version: str = "unknown"
    model: str | None = None
    origin: str | None = None
    """How the run came about, in words."""
    task: str | None = None
    recovers: str | None = None
    """The id of the failure whose wreckage this run started in."""
    shell: Literal["terminal", "commands"] = "commands"
    """`terminal`: keys go to a login bash. `commands`: one lasting shell, and keys go to the program that it runs."""
    opening_keys: str = ""
    """Typed by the agent's harness before the first action."""
    hostname: str | None = None
    turns: list[Turn]
    skipped: list[Skipped] = []
    manifest: Manifest | None = None
    reward: float | None = None
    tests: dict[str, str] = {}

    @property
    def actions(self) -> list[Action]:
        """Action number n is at index n - 1."""
        return [action for turn in self.turns for action in turn.actions]
