"""What an agent is given, and the record of what it does."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal, Protocol

from replay.agents.context import Briefing, prompt
from replay.agents.models.usage import total
from replay.agents.spec import Limits
from replay.agents.transcript import join_lines
from replay.core.trajectory import Action, Trajectory, Turn, Usage
from replay.secrets.redaction import Vault
from replay.tasks.task import Task
from sandboxes import Outcome, Sandbox, Upload
from sandboxes.changes.log import ChangeLog
from sandboxes.shells.command_shell import CommandShell
from sandboxes.terminal.keys import encode_key

if TYPE_CHECKING:
    from replay.agents.guard import Guard

StopReason = Literal["done", "turns", "time", "tokens", "usd"]
_UNLIMITED_SEC = 30 * 86_400
_SHORTEST_COMMAND_SEC = 0.1
_MAX_QUOTED_CHARS = 120
_DENIED = "Not run: the guard denied it, as it cannot be undone ({reason}). Keep a copy first, or find another way."


class TimeUp(BaseException):
    """The agent asked for more after its time. This is no Exception, so that the agent's own handlers miss it."""


class Denied(Outcome):
    """The guard kept a command from running. Such a command has no exit code, and is no action."""


class Agent(Protocol):
    def run(self, episode: "Episode") -> StopReason: ...


class Episode:
    """One agent's time in one trial. Users' own agents rely on the members that docs/agents.md lists."""

    def __init__(
        self,
        task: Task,
        sandbox: Sandbox,
        changes: ChangeLog,
        limits: Limits,
        *,
        briefing: Briefing | None = None,
        shell: CommandShell | None = None,
        shell_state: str = "",
        vault: Vault | None = None,
    ) -> None:
        self.task = task
        self.limits = limits
        self.briefing = briefing
        self.failure: Trajectory | None = None
        """The failed run. Only the context mode `full` gives it away."""
        if briefing and briefing.context == "full":
            self.failure = briefing.failure
        self.sandbox = sandbox
        self.changes = changes
        self.shell_state = shell_state
        self._shell = shell
        self.vault = vault or Vault()
        self.vault.allow(task.instruction)

        self.guard: Guard | None = None
        self.on_rewind: Callable[[int], None] | None = None
        """This moves the episode to the state after that many actions of the failure."""
        self.after_action: Callable[[int], object] | None = None
        """This is called with each action's number."""

        self.turns: list[Turn] = []
        self.own_log: Trajectory | None = None
        """What a program did, if it ran its commands itself. Its turns follow `turns`."""
        self.metered: list[Usage] = []
        """That program's model calls, as the host counted them. Its log's own figures are not relied on."""
        self.lent_files: dict[str, Upload] = {}
        """The files of its set-up, which were in the container only while it ran."""
        self.warnings: list[str] = []
        self.questions: list[str] = []
        self.action_count = 0
        self._started_at = time.monotonic()
        self._excused_sec = 0.0
        self._last_action: Action | None = None
        self._last_action_ended_at = 0.0

    # What the agent is told.

    @property
    def transcript(self) -> str:
        """What the context mode tells of the failed run. In a clean trial that is empty."""
        return self.briefing.history() if self.briefing else ""

    @property
    def prompt(self) -> str:
        """What the built-in agent is told: the task, and in a recovery the transcript."""
        return self.prompt_within(None)

    def prompt_within(self, transcript_chars: int | None) -> str:
        return prompt(self.task.instruction, self.briefing, transcript_chars)

    def ask(self, question: str) -> str:
        """Return the answer of the task's scripted user. Raise ValueError if the task has none."""
        answer = self.task.config.dialogue.user_reply
        if answer is None:
            raise ValueError("this task has no user to ask")
        self.questions.append(question)
        self.say("user", f"[asked: {question}]\n{answer}")
        return answer

    # The agent's clock.

    @property
    def elapsed_sec(self) -> float:
        return time.monotonic() - self._started_at - self._excused_sec

    @property
    def left_sec(self) -> float:
        allowed_sec = self.limits.timeout_sec or self.task.config.agent.timeout_sec or _UNLIMITED_SEC
        return allowed_sec - self.elapsed_sec

    @property
    def is_out_of_time(self) -> bool:
        return self.left_sec <= 0

    @property
    def max_turns(self) -> int:
        tasks_own = self.task.config.dialogue.max_turns
        if not tasks_own:
            return self.limits.max_turns
        return min(self.limits.max_turns, tasks_own)

    def limit_reached(self, spent_tokens: int) -> StopReason | None:
        """Return which of the limits on dollars, tokens and time is reached. The caller counts tokens and turns."""
        limits = self.limits
        if limits.max_usd is not None and (self.usage.usd or 0) >= limits.max_usd:
            return "usd"
        if limits.max_tokens is not None and spent_tokens >= limits.max_tokens:
            return "tokens"
        if self.is_out_of_time:
            return "time"
        return None

    def excuse(self, seconds: float) -> None:
        """Give back time that was lost to the model server's faults or to our own work."""
        self._excused_sec += seconds

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """Give back the time that the block takes."""
        began = time.monotonic()
        yield
        self.excuse(time.monotonic() - began)

    # The record.

    def say(self, source: Literal["system", "user", "agent"], message: str) -> Turn:
        turn = Turn(source=source, message=message, timestamp=datetime.now(UTC))
        self.turns.append(turn)
        return turn

    def record(self, message: str = "", **usage: float) -> None:
        """Note one call to a model, with any of `input_tokens`, `cached_tokens`, `output_tokens` and `usd`."""
        self.say("agent", message).usage = Usage.model_validate(usage)

    def add_feedback(self, text: str) -> None:
        """Note why a part of the agent's latest reply did not run."""
        turn = next(turn for turn in reversed(self.turns) if turn.source == "agent")
        turn.feedback = join_lines([turn.feedback, text])

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    @property
    def all_turns(self) -> list[Turn]:
        if self.own_log:
            return [*self.turns, *self.own_log.turns]
        return self.turns

    @property
    def last_answer(self) -> str:
        return next((turn.message for turn in reversed(self.all_turns) if turn.source == "agent"), "")

    @property
    def calls(self) -> list[Usage]:
        """What each call to a model used."""
        return [*(turn.usage for turn in self.turns if turn.usage), *self.metered]

    @property
    def usage(self) -> Usage:
        """The total over all model calls. A figure that one call lacks is unknown."""
        return total(self.calls)

    def finish(self) -> None:
        """End the pause that follows the latest action. A replay gives background work that much time."""
        if self._last_action:
            self._last_action.pause_sec = round(time.monotonic() - self._last_action_ended_at, 3)

    def _agents_turn(self) -> Turn:
        """Return the turn that an action belongs to. An agent that records no replies gets an empty one."""
        if self.turns and self.turns[-1].source == "agent":
            return self.turns[-1]
        return self.say("agent", "")

    # The container.

    @property
    def shell(self) -> CommandShell:
        if self._shell is None:
            self._shell = CommandShell(self.sandbox, self.shell_state)
        return self._shell

    def move_to(self, sandbox: Sandbox, changes: ChangeLog, shell: CommandShell | None, shell_state: str) -> None:
        self.sandbox = sandbox
        self.changes = changes
        self.shell_state = shell_state
        self._shell = shell

    @property
    def rewind_limit(self) -> int:
        """The number of the failure's actions."""
        return len(self.briefing.failure.actions) if self.briefing else 0

    def rewind(self, action: int) -> None:
        """Go on in a new container, in the state after that action of the failure. 0 is the untouched task.

        Raise ValueError if there is no such action, or if this trial may not rewind.
        """
        if not self.on_rewind:
            raise ValueError("this trial may not rewind. That needs --rollback agent")
        if action not in range(self.rewind_limit + 1):
            raise ValueError(f"choose an action from 0 to {self.rewind_limit}")
        with self.off_the_clock():
            self.on_rewind(action)
        self.say("system", f"The container was rewound to the state after action {action} of the failed attempt.")

    def run(self, command: str, timeout_sec: float | None = None) -> Outcome:
        """Run a command in the lasting shell. After the time limit this raises, and the trial is graded."""
        if self.is_out_of_time:
            raise TimeUp
        outcome = self.act("command", command, timeout_sec)
        assert outcome is not None, "only keys can lack a program"
        return outcome

    def act(self, kind: Literal["command", "keys"], text: str, timeout_sec: float | None = None) -> Outcome | None:
        """Run a command or type keys, and record that. Return None if there is no program to type into."""
        action = Action(
            kind=kind,
            text=text,
            named_key=kind == "keys" and encode_key(text) is not None,
            timeout_sec=self._allowed_sec(timeout_sec),
        )
        # Starting the shell is not part of the time that the action is recorded with.
        shell = self.shell
        self.vault.allow(text)
        if denied := self._ask_guard(action):
            return denied
        self.finish()
        began = time.monotonic()
        outcome = self._perform(shell, action)
        if outcome is None:
            return None
        hidden_output = self.vault.hide(outcome.output)
        action.wait_sec = round(time.monotonic() - began, 3)
        action.output = hidden_output
        action.status = outcome.status
        action.exit_code = outcome.exit_code
        self._add_action(action)
        if self.limits.show_secrets:
            return outcome
        return replace(outcome, output=hidden_output)

    def _allowed_sec(self, asked_sec: float | None) -> float:
        allowed_sec = min(asked_sec or self.limits.command_timeout_sec, self.left_sec)
        return round(max(_SHORTEST_COMMAND_SEC, allowed_sec), 3)

    def _perform(self, shell: CommandShell, action: Action) -> Outcome | None:
        assert action.timeout_sec is not None
        # The agent saw placeholders in place of secrets, and may use them in a command.
        text = self.vault.restore(action.text)
        if action.kind == "command":
            return shell.run(text, action.timeout_sec)
        return shell.type(text, action.timeout_sec, named_key=action.named_key)

    def _add_action(self, action: Action) -> None:
        self._agents_turn().actions.append(action)
        self.action_count += 1
        self._last_action = action
        self._last_action_ended_at = time.monotonic()
        if self.after_action:
            with self.off_the_clock():
                self.after_action(self.action_count)

    def _ask_guard(self, action: Action) -> Denied | None:
        """Return the guard's denial, or None if the action may run."""
        if not self.guard:
            return None
        text = self.vault.restore(_as_typed(action))
        with self.off_the_clock():
            objection = self.guard.objection(
                text, self.shell.terminal.pid, self._outputs_so_far(), is_typed=action.kind == "keys"
            )
            if not objection:
                return None
            command = self.vault.hide(text)
            reason = self.vault.hide(objection)
            if self.guard.confirm(self.task.name, command, reason):
                return None
        on_one_line = " ".join(command.split())
        self.warn(f"The guard denied `{on_one_line[:_MAX_QUOTED_CHARS]}`.")
        message = _DENIED.format(reason=reason)
        turn = self._agents_turn()
        turn.feedback = join_lines([turn.feedback, f"$ {text}", message])
        return Denied("exited", message)

    def _outputs_so_far(self) -> list[str]:
        actions = [action for turn in self.turns for action in turn.actions]
        return [self.vault.restore(action.output or "") for action in actions]


def _as_typed(action: Action) -> str:
    """Return the characters that the action adds to a command line. Of the named keys, only Enter adds one."""
    if not action.named_key:
        return action.text
    return "\n" if action.text == "Enter" else ""
