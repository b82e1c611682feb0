"""Replays whole commands, and the keys that were typed into the programs that they started."""

from replay.masks import Masks
from replay.reproduce.lines import comparable
from replay.reproduce.outputs import Comparison
from replay.reproduce.pids import PidMap
from replay.reproduce.terminal_player import patience_sec
from replay.trajectory import Trajectory
from sandboxes.command_shell import CommandShell, Outcome
from sandboxes.sandbox import Sandbox


class CommandPlayer:
    def __init__(self, sandbox: Sandbox, trajectory: Trajectory, masks: Masks) -> None:
        self.shell = CommandShell(sandbox)
        self._actions = trajectory.actions
        self._masks = masks
        self._pids = PidMap()

    def act(self, number: int) -> tuple[Outcome | None, Comparison | None]:
        action = self._actions[number - 1]
        cut_short = action.status == "timed_out"
        timeout_sec = (action.timeout_sec or action.wait_sec) if cut_short else patience_sec(action)
        text = self._pids.translate(action.text)
        if action.kind == "command":
            outcome = self.shell.run(text, timeout_sec)
        else:
            outcome = self.shell.type(text, timeout_sec, named_key=action.named_key) or Outcome("exited", "")
        if outcome.status == "running" and action.status == "exited":
            outcome = self.shell.wait_longer(outcome, action.wait_sec + 1)
        if action.output is None:
            return outcome, None
        logged, replayed = action.output.split("\n"), outcome.output.split("\n")
        if logged != replayed:
            self._pids.learn(logged, replayed, self.shell.terminal.sandbox.processes.started())
        return outcome, Comparison(
            action=number,
            expected=comparable(logged, self._masks, [number] * len(logged)),
            actual=comparable(replayed, self._masks, [number] * len(replayed)),
            open_end=cut_short,
        )

    def pause(self, number: int, since: float) -> None:
        self.shell.terminal.wait(since + self._actions[number - 1].pause_sec, lambda seen: seen.quiet)

    def is_at_rest(self) -> bool:
        return True
