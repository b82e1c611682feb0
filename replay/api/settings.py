"""What every operation needs to know."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from replay.environment import OFFLINE, Network
from replay.importers import NO_MAPPING, ToolMap
from replay.task import NO_OPTIONS, HostOptions
from replay.trials.executor import run_parallel

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class RunOptions:
    """By default, a call goes on with the last run of the same arguments if that was cut short."""

    name: str | None = None
    """Add to the run of this name whatever trials it lacks."""
    resume: bool = True
    retry_errors: bool = False
    """Go on with the last run of the same arguments even if it ended, and repeat its trials that were errors."""
    budget_usd: float | None = None
    """No trial starts once the run has cost this much."""


@dataclass(frozen=True)
class Settings:
    home: Path = Path(".replay")
    network: Network = OFFLINE
    workers: int = 4
    on_progress: Callable[[str, int, int], None] | None = None
    """Called with a stage's name, the jobs done and the jobs in all."""
    host: HostOptions = NO_OPTIONS
    tools: ToolMap = field(default_factory=lambda: NO_MAPPING)
    run: RunOptions = RunOptions()

    @property
    def workspace(self) -> Path:
        """For the tasks that are fetched, converted or made."""
        return self.home / "tasks"


DEFAULTS = Settings()


def run_stage(
    settings: Settings,
    stage: str,
    jobs: Sequence[Job],
    work: Callable[[Job], Result],
    on_result: Callable[[Job, Result], None],
    may_start: Callable[[], bool] = lambda: True,
) -> None:
    done = itertools.count()

    def report() -> None:
        if settings.on_progress and jobs:
            settings.on_progress(stage, next(done), len(jobs))

    def finish(job: Job, result: Result) -> None:
        on_result(job, result)
        report()

    report()
    run_parallel(jobs, work, finish, settings.workers, may_start)
