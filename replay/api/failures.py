"""Finding a failure, replaying it, and looking around in it."""

import logging
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from replay import bundled
from replay.api.settings import DEFAULTS, Settings, run_stage
from replay.environment import Network, check_env, find_download
from replay.errors import BadInput
from replay.importers import read_log
from replay.reproduce.cache import WreckageCache
from replay.reproduce.fidelity import Difference, Fidelity
from replay.reproduce.wreckage import Wreckage, enter_wreckage
from replay.store import FailureRecord, Store
from replay.task import Task, find_task, load_task
from replay.trajectory import Trajectory
from sandboxes.attach import attach
from sandboxes.engine import Engine

log = logging.getLogger("replay")


@dataclass(frozen=True)
class Failure:
    id: str
    trajectory: Trajectory
    task: Task


class Reproduction(BaseModel):
    failure: str
    task: str
    fidelity: Fidelity
    first_divergence: int | None
    divergent_action: str | None
    differences: list[Difference]
    volatile_files: list[str]
    actions: int
    reward: float | None
    """Of the wreckage."""
    tests: dict[str, str]
    verifier_error: str | None
    exclusion: str | None
    """Why recoveries from it are not scored."""
    live: str | None
    """Why it is replayed for each trial."""
    cached: bool


def load_failure(store: Store, reference: str | Path, task_reference: str | Path | None = None) -> Failure:
    """`reference` is a stored id, or a log's path. A log is stored, so that it has an id from then on."""
    path = Path(reference)
    task = find_task(task_reference) if task_reference else None
    stored_id = None if path.exists() else store.resolve(str(reference))
    if stored_id and (record := next(iter(store.failures(stored_id)), None)):
        trajectory, origin = read_log(record.trajectory), record.origin
        if task is None:
            return _checked(Failure(record.id, trajectory, _stored_task(record)))
    elif not path.exists():
        raise BadInput(f"{reference}: neither a file nor a failure in {store.home}. `replay failures` lists the ids.")
    else:
        trajectory, origin = read_log(path), f"read from {path.name}"
    if task is None:
        if not (trajectory.task and path.resolve().parent == bundled.TRAJECTORIES.resolve()):
            raise BadInput(f"{reference}: a log does not hold its task. Pass the task's folder with --task.")
        task = find_task(bundled.TASKS / trajectory.task)
    return _checked(Failure(store.add_failure(trajectory, task, origin).id, trajectory, task))


def _checked(failure: Failure) -> Failure:
    check_env(failure.task)
    return failure


def _stored_task(record: FailureRecord) -> Task:
    if not record.task_path.is_dir():
        raise BadInput(f"{record.task_path}: the task of {record.id} is gone. Pass its new place with --task.")
    task = load_task(record.task_path)
    if task.digest != record.task_digest:
        log.warning("The task %s has changed since %s was stored.", task.name, record.id)
    return task


def warn_if_offline(failure: Failure, network: Network) -> None:
    download = find_download("\n".join(action.text for action in failure.trajectory.actions))
    if download and not network.agent and Network(agent=True).for_agent(failure.task):
        log.warning(
            "%s runs `%s`, which seems to need a network. There is none unless you pass --network, "
            "which lets the log's commands reach real hosts.",
            failure.id,
            download,
        )


def describe(failure: Failure, wreckage: Wreckage, *, cached: bool) -> Reproduction:
    actions, first = failure.trajectory.actions, wreckage.verdict.first_divergence
    return Reproduction(
        failure=failure.id,
        task=failure.task.name,
        **dict(wreckage.verdict),
        divergent_action=actions[first - 1].text if first and first <= len(actions) else None,
        actions=len(actions),
        reward=wreckage.grade.reward,
        tests=wreckage.grade.tests,
        verifier_error=wreckage.grade.reason if wreckage.grade.status == "error" else None,
        exclusion=wreckage.exclusion,
        live=wreckage.live,
        cached=cached,
    )


def reproduce(
    failure: str | Path, *, task: str | Path | None = None, fresh: bool = False, settings: Settings = DEFAULTS
) -> Reproduction:
    """Replay a failure in a fresh container, grade the wreckage, and say whether it is the same failure."""
    store = Store(settings.home)
    loaded = load_failure(store, failure, task)
    warn_if_offline(loaded, settings.network)
    found: list[Reproduction] = []

    def keep(_: Failure, result: tuple[Wreckage, bool]) -> None:
        store.set_wreckage(loaded.id, result[0])
        found.append(describe(loaded, result[0], cached=result[1]))

    with Engine() as engine:
        cache = WreckageCache(store.cache_folder, engine, settings.network)
        run_stage(settings, "Replaying", [loaded], lambda job: cache.get(job.task, job.trajectory, fresh=fresh), keep)
    return found[0]


def open_shell(
    failure: str | Path,
    *,
    task: str | Path | None = None,
    at: int | None = None,
    output_fd: int = 1,
    settings: Settings = DEFAULTS,
) -> None:
    """Attach standard input to a shell in the state after `at` actions, by default all. Nothing done there is kept."""
    store = Store(settings.home)
    loaded = load_failure(store, failure, task)
    count = len(loaded.trajectory.actions)
    if at is not None and not 0 <= at <= count:
        raise BadInput(f"--at {at}: {loaded.id} has {count} actions. Choose from 0 to {count}.")
    with Engine() as engine:
        cache = WreckageCache(store.cache_folder, engine, settings.network)
        cached = cache.find(loaded.task, loaded.trajectory) if at in (None, count) else None
        wreckage = cached if cached and cached.snapshot else None
        with enter_wreckage(engine, loaded.task, loaded.trajectory, settings.network, wreckage, at) as scene:
            log.info(
                "%s after %d of %d actions. `exit` discards the container.",
                loaded.id,
                count if at is None else at,
                count,
            )
            attach(scene.sandbox, scene.shell_state, output_fd)
