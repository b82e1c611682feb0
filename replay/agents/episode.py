"""What an agent is given, and the record of what it does."""

import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal, Protocol

from replay.agents.spec import Limits
from replay.task import Task
from replay.trajectory import Action, Trajectory, Turn, Usage
from sandboxes.command_shell import CommandShell, Outcome
from sandboxes.keys import encode_key
from sandboxes.sandbox import Sandbox

StopReason = Literal["done", "turns", "time", "tokens", "usd"]
_UNLIMITED_SEC = 30 * 86_400


class Agent(Protocol):
    def run(self, episode: "Episode") -> StopReason: ...


def _sum_known(values: Iterable[float | None]) -> float | None:
    listed = list(values)
    return None if None in listed else sum(value or 0 for value in listed)


class Episode:
    def __init__(
        self,
        task: Task,
        sandbox: Sandbox,
        limits: Limits,
        failure: Trajectory | None = None,
        shell: CommandShell | None = None,
        shell_state: str = "",
    ) -> None:
        self.task = task
        self.sandbox = sandbox
        self.limits = limits
        self.failure = failure
        self.turns: list[Turn] = []
        self.warnings: list[str] = []
        self.after_action: Callable[[int], object] | None = None
        """Called with each action's number. Its time does not count against the agent."""
        self.action_count = 0
        self.excused_sec = 0.0
        """Time lost to the model server's faults and to our own work. It does not count against the agent."""
        self._inherited_shell, self._shell_state = shell, shell_state
        self._started = time.monotonic()
        self._last_action: tuple[Action, float] | None = None

    @cached_property
    def shell(self) -> CommandShell:
        return self._inherited_shell or CommandShell(self.sandbox, self._shell_state)

    @property
    def elapsed_sec(self) -> float:
        return time.monotonic() - self._started - self.excused_sec

    @property
    def left_sec(self) -> float:
        return (self.limits.timeout_sec or self.task.config.agent.timeout_sec or _UNLIMITED_SEC) - self.elapsed_sec

    @property
    def usage(self) -> Usage:
        """The total over all model calls. A figure that one call lacks is unknown."""
        calls = [turn.usage for turn in self.turns if turn.usage]
        return Usage.model_validate({name: _sum_known(getattr(c, name) for c in calls) for name in Usage.model_fields})

    def say(self, source: Literal["system", "user", "agent"], message: str) -> Turn:
        self.turns.append(Turn(source=source, message=message, timestamp=datetime.now(UTC)))
        return self.turns[-1]

    def act(self, kind: Literal["command", "keys"], text: str, timeout_sec: float | None = None) -> Outcome | None:
        """Run a command or type, and record it in the latest turn. None if there is no program to type into."""
        timeout_sec = round(max(0.1, min(timeout_sec or self.limits.command_timeout_sec, self.left_sec)), 3)
        named_key = kind == "keys" and encode_key(text) is not None
        shell = self.shell
        self.finish()
        began = time.monotonic()
        outcome = (
            shell.run(text, timeout_sec) if kind == "command" else shell.type(text, timeout_sec, named_key=named_key)
        )
        if outcome:
            action = Action(
                kind=kind,
                text=text,
                named_key=named_key,
                wait_sec=round(time.monotonic() - began, 3),
                timeout_sec=timeout_sec,
                output=outcome.output,
                status=outcome.status,
                exit_code=outcome.exit_code,
            )
            self.turns[-1].actions.append(action)
            self.action_count += 1
            ended = time.monotonic()
            self._last_action = action, ended
            if self.after_action:
                self.after_action(self.action_count)
                self.excused_sec += time.monotonic() - ended
        return outcome

    def finish(self) -> None:
        """Close the pause that follows the last action."""
        if self._last_action:
            action, ended = self._last_action
            action.pause_sec = round(time.monotonic() - ended, 3)
