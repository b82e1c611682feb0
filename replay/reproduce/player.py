"""Plays a trajectory's actions in a container."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol

from pydantic import BaseModel

from replay.manifest import build_manifest
from replay.masks import Masks
from replay.reproduce.command_player import CommandPlayer
from replay.reproduce.effects import Effect, EffectTracer
from replay.reproduce.outputs import Comparison
from replay.reproduce.terminal_player import TerminalPlayer
from replay.trajectory import Manifest, Status, Trajectory
from sandboxes.changes import ChangeTracker
from sandboxes.sandbox import Sandbox
from sandboxes.shells import CommandShell, KeyShell, Outcome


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


@dataclass
class Playback:
    shell: KeyShell | CommandShell
    observations: Observations
    effects: list[Effect]


def masks_for(trajectory: Trajectory) -> Masks:
    return Masks([datetime.now(UTC), *(turn.timestamp for turn in trajectory.turns if turn.timestamp)])


def play(
    sandbox: Sandbox, tracker: ChangeTracker, trajectory: Trajectory, *, upto: int | None = None, trace: bool = False
) -> Playback:
    """Replay the first `upto` actions. With `trace`, also note what each one did to the files."""
    tracer = EffectTracer(tracker) if trace else None
    kind = TerminalPlayer if trajectory.shell == "terminal" else CommandPlayer
    player: Player = kind(sandbox, trajectory, masks_for(trajectory))
    seen = Observations()
    actions = trajectory.actions[:upto]
    action_times = []
    untraced = 1
    for number in range(1, len(actions) + 1):
        action_times.append(time.time())
        outcome, comparison = player.act(number)
        if outcome:
            seen.endings[number] = outcome.status, outcome.exit_code
        if comparison:
            seen.comparisons.append(comparison)
        player.pause(number, time.monotonic())
        # A scan takes time that a running command did not have in the log. Its changes count when it has ended.
        if tracer and (number == len(actions) or player.is_at_rest()):
            tracer.note(untraced)
            untraced = number + 1
    sandbox.check_alive()
    if trajectory.manifest is not None:
        seen.manifest = build_manifest(tracker.scan(), tracker.files, action_times)
    return Playback(player.shell, seen, tracer.effects if tracer else [])
