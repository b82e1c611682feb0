"""Plays a trajectory's actions in a container."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol

from replay.manifest import FileHistory
from replay.masks import Masks
from replay.redaction import Vault
from replay.reproduce.adapting import open_vault, relocated
from replay.reproduce.command_player import CommandPlayer
from replay.reproduce.effects import Effect, EffectTracer
from replay.reproduce.observations import Observations
from replay.reproduce.terminal_player import TerminalPlayer
from replay.task import Task
from replay.trajectory import Trajectory
from sandboxes.changes import ChangeTracker
from sandboxes.command_shell import CommandShell
from sandboxes.key_shell import KeyShell
from sandboxes.sandbox import Sandbox


class Player(Protocol):
    seen: Observations

    @property
    def shell(self) -> KeyShell | CommandShell | None:
        """The shell on a terminal, if the agent had one."""

    @property
    def shell_pid(self) -> int | None: ...

    def act(self, number: int) -> None:
        """Do one action, wait for it as the original did, and note in `seen` how it went."""

    def pause(self, number: int, since: float) -> None:
        """Let running work have the time that it had before the next action."""

    def is_at_rest(self) -> bool:
        """False while the foreground is still working on an earlier action."""

    def finish(self) -> None:
        """Remove what only served the replay."""

    def take_state(self) -> str:
        """A script that restores the agent's shell."""


@dataclass
class Playback:
    player: Player
    observations: Observations
    effects: list[Effect]
    vault: Vault
    moved_from: str | None
    """The log's working directory, if the image lacks it."""


def masks_for(trajectory: Trajectory, *replay_times: datetime) -> Masks:
    return Masks([datetime.now(UTC), *replay_times, *(turn.timestamp for turn in trajectory.turns if turn.timestamp)])


def play(
    sandbox: Sandbox,
    tracker: ChangeTracker,
    task: Task,
    log: Trajectory,
    *,
    upto: int | None = None,
    trace: bool = False,
) -> Playback:
    """Replay the first `upto` actions. With `trace`, also note what each one did to the files."""
    trajectory, vault = relocated(sandbox, log), open_vault(sandbox, task, log)
    history = FileHistory(sandbox, tracker) if trace or trajectory.manifest is not None else None
    tracer = EffectTracer(history) if trace and history else None
    kind = TerminalPlayer if trajectory.shell == "terminal" else CommandPlayer
    player: Player = kind(sandbox, trajectory, masks_for(trajectory), vault)
    count = len(trajectory.actions[:upto])
    untraced = 1
    for number in range(1, count + 1):
        player.act(number)
        player.pause(number, time.monotonic())
        # A scan takes time that a running command did not have in the log. Its changes count when it has ended.
        if history and tracer and (number == count or player.is_at_rest()):
            tracer.note(untraced, history.note(untraced))
            untraced = number + 1
    player.finish()
    sandbox.check_alive()
    if history and trajectory.manifest is not None:
        history.note(count if tracer else None)
        player.seen.manifest = history.manifest()
    moved_from = None if trajectory is log else log.workdir
    return Playback(player, player.seen, tracer.effects if tracer else [], vault, moved_from)
