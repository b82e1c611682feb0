"""Replaying trivial commands, beside one `docker run` of them."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import mean

from builders import REPLAY, write_task

from benchmarks.failures import KINDS, in_new_shells, installing, recorded, trivial
from benchmarks.measuring import Figure, docker_run_sec, medians, process_sec
from replay.importers import read_log
from replay.reproduce.judging import judge
from replay.reproduce.playing.player import PlayOptions, play
from replay.tasks.environment import OFFLINE, start_task
from replay.tasks.images import task_image
from replay.tasks.task import load_task
from sandboxes.docker.engine import DockerEngine

_MANY_FILES = """FROM replay-base
RUN mkdir /data && cd /data && for n in $(seq 300); do mkdir $n && (cd $n && seq 1000 | xargs touch); done
"""


def _replay_sec(engine: DockerEngine, folder: Path, log: Path) -> float:
    task, failure = load_task(folder), read_log(log)
    began = time.perf_counter()
    with start_task(engine, task, OFFLINE, hostname=failure.hostname) as sandbox:
        seen = play(sandbox, task, failure, PlayOptions()).observations
        verdict, seconds = judge(failure, seen, None, None), time.perf_counter() - began
    engine.await_removals()
    if verdict.fidelity not in ("exact", "consistent"):
        raise SystemExit(f"{log} did not replay faithfully: {verdict}")
    return seconds


def _exec_sec(engine: DockerEngine, folder: Path) -> float:
    with start_task(engine, load_task(folder), OFFLINE) as sandbox:
        command = ["docker", "exec", sandbox.facts.name, "bash", "-c", trivial(1)[0]]
        (seconds,) = medians(lambda: process_sec(command), rounds=5)
    engine.await_removals()
    return seconds


def _fifty(name: str, engine: DockerEngine, task: Path, log: Path, at_most: float) -> Figure:
    floor = partial(docker_run_sec, task_image(engine, load_task(task)), "\n".join(trivial(50)))
    seconds = medians(partial(_replay_sec, engine, task, log), floor)
    return Figure(f"Replaying 50 commands: {name}", *seconds, at_most=at_most)


def fifty_commands(engine: DockerEngine) -> Iterator[Figure]:
    task = write_task()
    for kind, make in KINDS.items():
        yield _fifty(kind, engine, task, make(task, trivial(50)), at_most=2)


def large_image(engine: DockerEngine) -> Iterator[Figure]:
    """The image stays for the next time, until `replay clean`."""
    task = write_task(dockerfile=_MANY_FILES, toml="build_timeout_sec = 1800")
    yield _fifty("our recording, on 300,000 files", engine, task, recorded(task, trivial(50)), at_most=3)


def _action_times_ms(engine: DockerEngine, folder: Path, log: Path) -> list[float]:
    """Time each action of a replay that traces it and keeps its diff, as the one that fills the cache does."""
    task, failure = load_task(folder), read_log(log)
    moments = []

    def note(*_: object) -> None:
        moments.append(time.perf_counter())

    with start_task(engine, task, OFFLINE, hostname=failure.hostname) as sandbox:
        options = PlayOptions(trace=True, with_diffs=True, before_first_action=note, after_action=note)
        traced = play(sandbox, task, failure, options).changing
    engine.await_removals()
    if len(traced) != len(failure.actions):
        raise SystemExit(f"Of the actions of {log}, only these were seen to change something: {traced}")
    return [1000 * (later - earlier) for earlier, later in pairwise(moments)]


def each_action(engine: DockerEngine) -> Iterator[Figure]:
    task = write_task()
    for kind, make in KINDS.items():
        log = make(task, trivial(100))
        ours_ms, exec_ms = medians(
            lambda log=log: mean(_action_times_ms(engine, task, log)), lambda: 1000 * _exec_sec(engine, task), rounds=3
        )
        yield Figure(f"An action of a first replay, beside an exec: {kind}", ours_ms, exec_ms, "ms", at_most=0.2)


def after_many_files(engine: DockerEngine) -> Iterator[Figure]:
    task = write_task()
    edits = [f"echo line >> packages/{number}/xaa" for number in range(1, 51)]
    log = in_new_shells(task, [*trivial(100), installing(50_000), *trivial(50), *edits, "touch last"])
    times_ms = _action_times_ms(engine, task, log)
    # The last action is followed by the walk that checks the notices.
    before, (making, *after, last) = times_ms[:100], times_ms[100:]
    name = "An action after one that made 50,000 files, beside an action before it"
    yield Figure(name, mean(after), mean(before), "ms", at_most=2)
    yield Figure("The action that makes them", making / 1000, 0)
    yield Figure("The last action, with the closing walk", last / 1000, 0)


def whole_process(_: DockerEngine) -> Iterator[Figure]:
    task = write_task()
    floor = partial(docker_run_sec, "replay-base", "\n".join(trivial(50)))
    for kind, make in KINDS.items():
        whole = partial(process_sec, [*REPLAY, "reproduce", make(task, trivial(50)), "--task", task, "--fresh"])
        yield Figure(f"`reproduce --fresh` of 50 commands: {kind}", *medians(whole, floor, rounds=3), at_most=6)
    yield Figure("`replay --help`", *medians(partial(process_sec, [*REPLAY, "--help"]), floor), at_most=1)
