"""Plays a trajectory's actions in a container."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Protocol

from replay.manifest import FileHistory
from replay.masks import Masks
from replay.redaction import Vault
from replay.reproduce.adapting import open_vault, relocated
from replay.reproduce.command_player import CommandPlayer
from replay.reproduce.diffs import ActionChanges, DiffLog
from replay.reproduce.effects import Effect, EffectTracer
from replay.reproduce.observations import Observations
from replay.reproduce.terminal_player import TerminalPlayer
from replay.task import Task
from replay.trajectory import Trajectory
from sandboxes.changes import ChangeTracker
from sandboxes.command_shell import CommandShell
from sandboxes.key_shell import KeyShell
from sandboxes.processes import Process
from sandboxes.sandbox import Sandbox


class Player(Protocol):
    seen: Observations

    @property
    def shell(self) -> KeyShell | CommandShell | None:
        """The shell on a terminal, if the agent had one."""

    def owns(self, process: Process) -> bool:
        """Whether it is the agent's shell, or only serves the replay."""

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
    changing: list[int] = field(default_factory=list)
    """In a traced replay, the actions during which a file was touched or another process than the shell ran."""
    changes: list[ActionChanges] | None = None


def masks_for(trajectory: Trajectory, *replay_times: datetime) -> Masks:
    return Masks([datetime.now(UTC), *replay_times, *(turn.timestamp for turn in trajectory.turns if turn.timestamp)])


def _pulse(sandbox: Sandbox, tracker: ChangeTracker, player: Player) -> object:
    """Equal at two moments only if no file was touched between them, and no process ran, came or went."""
    processes = sandbox.processes.alive()
    return tracker.revision, {pid: each.counters for pid, each in processes.items() if not player.owns(each)}


def play(
    sandbox: Sandbox,
    tracker: ChangeTracker,
    task: Task,
    log: Trajectory,
    *,
    upto: int | None = None,
    trace: bool = False,
    with_diffs: bool = False,
    after_action: Callable[[int, Playback], None] | None = None,
) -> Playback:
    """Replay the first `upto` actions. With `trace`, also note what each one changed, and `with_diffs` how."""
    trajectory, vault = relocated(sandbox, log), open_vault(sandbox, task, log)
    count = len(trajectory.actions[:upto])
    has_manifest = trajectory.manifest is not None and count == len(trajectory.actions)
    history = FileHistory(sandbox, tracker) if trace or has_manifest else None
    diffs = DiffLog(vault) if trace and with_diffs else None
    tracer = EffectTracer(history, diffs) if trace and history else None
    kind = TerminalPlayer if trajectory.shell == "terminal" else CommandPlayer
    player: Player = kind(sandbox, trajectory, masks_for(trajectory), vault)
    moved_from = None if trajectory is log else log.workdir
    playback = Playback(player, player.seen, tracer.effects if tracer else [], vault, moved_from)
    untraced, pulse = 1, tracer and _pulse(sandbox, tracker, player)
    for number in range(1, count + 1):
        player.act(number)
        player.pause(number, time.monotonic())
        # A scan takes time that a running command did not have in the log. Its changes count when it has ended.
        if history and tracer and (number == count or player.is_at_rest()):
            tracer.note(untraced, history.note(untraced))
            earlier, pulse = pulse, _pulse(sandbox, tracker, player)
            playback.changing += range(untraced, number + 1) if pulse != earlier else ()
            untraced = number + 1
        if after_action:
            after_action(number, playback)
    player.finish()
    playback.changes = diffs.finish() if diffs else None
    sandbox.check_alive()
    if history and has_manifest:
        history.note(count if tracer else None)
        player.seen.manifest = history.manifest()
    return playback
