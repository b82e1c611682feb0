"""How time and memory grow with the actions, the files and the trials."""

import random
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from builders import REPLAY, write_task

from benchmarks.failures import in_new_shells, installing, recorded, trivial
from benchmarks.measuring import Figure, medians, metered
from replay import api
from replay.store import Store
from replay.store.database import open_database
from replay.store.tables import FailureRow, TrialRow
from replay.tasks.images import task_image
from replay.tasks.task import load_task
from sandboxes.docker.engine import DockerEngine

_CULPRIT = 20
# Only the planning and the storing are real, because 20,000 containers would take hours.
_WITHOUT_CONTAINERS = """
from replay.cli import main
from replay.trials import jobs, result
jobs.run_trial = lambda *_: result.TrialResult(status="scored", reward=1)
main()
"""


def _tenfold(name: str, usual: Sequence[object], large: Sequence[object]) -> Iterator[Figure]:
    tenth, whole = metered(usual), metered(large)
    yield Figure(f"{name}, beside a tenth of that", whole.seconds, tenth.seconds, at_most=10)
    yield Figure("Its peak memory", whole.peak_mb, tenth.peak_mb, "MB", at_most=10)


def _first_replay(engine: DockerEngine, commands: Sequence[str], name: str) -> list[object]:
    task = write_task(name=name)
    task_image(engine, load_task(task))
    return [*REPLAY, "reproduce", in_new_shells(task, commands).rename(f"{name}.jsonl"), "--task", task]


def action_growth(engine: DockerEngine) -> Iterator[Figure]:
    def replay_of(count: int) -> list[object]:
        return _first_replay(engine, [f"echo line > note-{number}" for number in range(count)], f"actions-{count}")

    yield from _tenfold("A first replay of 5,000 actions", replay_of(500), replay_of(5000))


def file_growth(engine: DockerEngine) -> Iterator[Figure]:
    def replay_of(count: int) -> list[object]:
        installs = [installing(10_000).replace("packages", f"packages-{part}") for part in range(count // 10_000)]
        return _first_replay(engine, [*installs, *trivial(20)], f"files-{count}")

    yield from _tenfold("A first replay that makes 500,000 files", replay_of(50_000), replay_of(500_000))


def trial_growth(_: DockerEngine) -> Iterator[Figure]:
    task = write_task()

    def run_of(count: int) -> list[object]:
        options = ["--agent=nop", f"--attempts={count}", f"--home=home-{count}", "--json"]
        return [sys.executable, "-c", _WITHOUT_CONTAINERS, "solve", task, *options]

    yield from _tenfold("Planning and storing 20,000 trials", run_of(2000), run_of(20_000))


def _search_sec(task: Path, later: list[str]) -> float:
    log = recorded(task, ["true"] * (_CULPRIT - 1) + ["rm data", *later])
    api.reproduce(log, task=task)
    began = time.perf_counter()
    if (found := api.rollback(log, task=task, settings=api.Settings(workers=2))).culprit != _CULPRIT:
        raise SystemExit(f"The search went wrong: {found}")
    return time.perf_counter() - began


def rollback_growth(_: DockerEngine) -> Iterator[Figure]:
    task = write_task("[ -s done ]", solution="cp data done", files={"environment/data": "rows\n"})
    long, short = _search_sec(task, trivial(180)), _search_sec(task, trivial(30))
    yield Figure(
        "Required rollback of 200 actions, 180 of them changes after the culprit; beside 30", long, short, at_most=6.6
    )
    yield Figure(
        "Of 200 actions with 10 such changes; beside 180", _search_sec(task, trivial(10) + ["true"] * 170), long
    )


def _fill(home: Path, count: int) -> None:
    """Five agents with two attempts, clean and in four contexts, on as many tasks as that takes."""
    store, chance = Store(home), random.Random(0)
    run = store.add_run("recover")
    texts = dict.fromkeys(["task", "task_path", "task_digest", "trajectory_id", "agent", "origin"], "x")
    usual = {"run_id": run, "task": "t", "attempt": 1, "status": "scored", "tests": {}, "verifier_output": "." * 1000}
    usual |= {"undone_actions": [], "warnings": [], "input_tokens": 900, "output_tokens": 90, "usd": 0.01}
    with open_database(store.path).begin() as connection:
        for task in range(count // 50):
            connection.execute(sa.insert(FailureRow), texts | {"id": f"f{task}", "actions": 1})
            rows = [
                usual
                | {"id": f"{task} {agent} {context} {attempt}", "agent": f"m{agent}", "task_digest": str(task)}
                | {"kind": "recovery" if context else "clean", "context": context, "rollback": context and "0"}
                | {"failure_id": context and f"f{task}", "reward": float(chance.random() < 0.3 + agent / 10)}
                for agent in range(5)
                for context in (None, "full", "summary", "pruned", "none")
                for attempt in range(2)
            ]
            connection.execute(sa.insert(TrialRow), rows)


def rank_growth(_: DockerEngine) -> Iterator[Figure]:
    peaks_mb = []

    def rank_sec(home: Path) -> float:
        ranking = metered([*REPLAY, "rank", "--json", "--home", home])
        peaks_mb.append(ranking.peak_mb)
        return ranking.seconds

    for count in (100_000, 10_000):
        _fill(Path(str(count)), count)
    seconds = medians(partial(rank_sec, Path("100000")), partial(rank_sec, Path("10000")), rounds=1)
    yield Figure("`rank` over 100,000 trials, beside 10,000", *seconds, at_most=12)
    yield Figure("Its peak memory, beside the limit", max(peaks_mb), 500, "MB", at_most=1)
