"""Plays a trajectory's actions in a container."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol

from pydantic import BaseModel, Field

from replay.manifest import FileHistory
from replay.masks import Masks
from replay.reproduce.command_player import CommandPlayer
from replay.reproduce.effects import Effect, EffectTracer
from replay.reproduce.outputs import Comparison
from replay.reproduce.terminal_player import TerminalPlayer
from replay.trajectory import Manifest, Status, Trajectory
from sandboxes.changes import ChangeTracker
from sandboxes.command_shell import CommandShell, Outcome
from sandboxes.key_shell import KeyShell
from sandboxes.sandbox import Sandbox


class Player(Protocol):
    @property
    def shell(self) -> KeyShell | CommandShell: ...

    def act(self, number: int) -> tuple[Outcome | None, Comparison | None]:
        """Do one action, and wait for it as the original did."""

    def pause(self, number: int, since: float) -> None:
        """Let running work have the time that it had before the next action."""

    def is_at_rest(self) -> bool:
        """False while the foreground is still working on an earlier action."""


class Observations(BaseModel):
    """What one replay saw, to be judged against the log."""

    endings: dict[int, tuple[Status, int | None]] = {}
    comparisons: list[Comparison] = []
    manifest: Manifest | None = None
    began: datetime = Field(default_factory=lambda: datetime.now(UTC))


@dataclass
class Playback:
    shell: KeyShell | CommandShell
    observations: Observations
    effects: list[Effect]


def masks_for(trajectory: Trajectory, *replay_times: datetime) -> Masks:
    return Masks([datetime.now(UTC), *replay_times, *(turn.timestamp for turn in trajectory.turns if turn.timestamp)])


def play(
    sandbox: Sandbox, tracker: ChangeTracker, trajectory: Trajectory, *, upto: int | None = None, trace: bool = False
) -> Playback:
    """Replay the first `upto` actions. With `trace`, also note what each one did to the files."""
    history = FileHistory(sandbox, tracker) if trace or trajectory.manifest is not None else None
    tracer = EffectTracer(history) if trace and history else None
    kind = TerminalPlayer if trajectory.shell == "terminal" else CommandPlayer
    player: Player = kind(sandbox, trajectory, masks_for(trajectory))
    seen = Observations()
    actions = trajectory.actions[:upto]
    untraced = 1
    for number in range(1, len(actions) + 1):
        outcome, comparison = player.act(number)
        if outcome:
            seen.endings[number] = outcome.status, outcome.exit_code
        if comparison:
            seen.comparisons.append(comparison)
        player.pause(number, time.monotonic())
        # A scan takes time that a running command did not have in the log. Its changes count when it has ended.
        if history and tracer and (number == len(actions) or player.is_at_rest()):
            tracer.note(untraced, history.note(untraced))
            untraced = number + 1
    sandbox.check_alive()
    if history and trajectory.manifest is not None:
        history.note(len(actions) if tracer else None)
        seen.manifest = history.manifest()
    return Playback(player.shell, seen, tracer.effects if tracer else [])
