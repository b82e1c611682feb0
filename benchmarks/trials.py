"""Starting a trial, and whole trials beside Harbor's."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from typing import ClassVar

from builders import NOP, REPLAY, write_task

from benchmarks.failures import in_new_shells, installing, recorded, trivial
from benchmarks.measuring import Figure, medians, timed
from replay import api, bundled
from replay.importers import read_log
from replay.reproduce.cache import WreckageCache
from replay.tasks.environment import OFFLINE
from replay.tasks.task import load_task
from replay.trials.spec import Recovery, TrialSpec
from replay.trials.stage import Stage
from sandboxes.docker.engine import DockerEngine
from sandboxes.shells.command_shell import CommandShell

_WORKERS = "2"
_ATTEMPTS = 4


def _plain_start_sec() -> float:
    """Until a command has run in it, as a container is of no use before."""
    began = time.perf_counter()
    name = subprocess.check_output(
        ["docker", "run", "-d", "--network=none", "replay-base", "sleep", "99"], text=True
    ).strip()
    subprocess.run(["docker", "exec", name, "true"], check=True)
    seconds = time.perf_counter() - began
    subprocess.run(["docker", "rm", "-f", name], check=True, capture_output=True)
    return seconds


def start_from_wreckage(engine: DockerEngine) -> Iterator[Figure]:
    folder, cache = write_task(), WreckageCache(Path(".replay/cache"), engine, OFFLINE)

    def start_sec(spec: TrialSpec) -> float:
        with closing(Stage(spec, engine, cache)) as stage:
            began = time.perf_counter()
            stage.begin()
            CommandShell(stage.scene.sandbox, stage.scene.shell_state).run("true", 60)
            seconds = time.perf_counter() - began
        engine.await_removals()
        return seconds

    failures = {"5 actions": trivial(5), "500 actions": trivial(500), "5,000 files": [installing(5000)]}
    for size, commands in failures.items():
        task, failure = load_task(folder), read_log(recorded(folder, commands))
        spec = TrialSpec(task, NOP, recovery=Recovery("f", failure, cache.get(task, failure)[0]))
        clean_spec = TrialSpec(task, NOP)
        ours, clean, plain = medians(
            partial(start_sec, spec), partial(start_sec, clean_spec), _plain_start_sec, rounds=7
        )
        name = f"A start from the wreckage of {size}"
        yield Figure(f"{name}, beside a plain container", ours, plain, at_most=1.2)
        yield Figure(f"{name}, beside a clean trial's start", ours, clean, at_most=1.2)


class Waiting:
    """An agent that takes a while, as a model does, and notes when it could begin."""

    began: ClassVar[list[float]] = []

    def run(self, episode: api.Episode) -> None:
        self.began.append(time.perf_counter())
        if episode.run("curl -sf localhost:8000 > done").exit_code != 0:
            raise SystemExit("The server of the wreckage does not answer.")
        time.sleep(4)


def live_wreckage(_: DockerEngine) -> Iterator[Figure]:
    task = write_task()
    serving = (
        "python3 -m http.server 8000 >/dev/null 2>&1 & until curl -s localhost:8000 >/dev/null; do sleep 0.1; done"
    )
    log = in_new_shells(task, [*trivial(50), serving])
    free_at = []

    def note(stage: str, *_: int) -> None:
        if stage == "Trials":
            free_at.append(time.perf_counter())

    settings = api.Settings(workers=1, on_progress=note)
    report = api.recover([log], [api.AgentSpec(f"{__name__}:Waiting")], task=task, attempts=4, settings=settings)
    if [trial.reward for trial in report.trials] != [1] * 4 or not report.failures[0].live:
        raise SystemExit(f"The trials went wrong: {report}")
    first, *further = (began - free for free, began in zip(free_at, Waiting.began, strict=False))
    name = "A worker's wait for a further trial on a live server, beside that for the first"
    yield Figure(name, median(further), first, at_most=0.1)


def _ours_sec(tasks: Path) -> float:
    began = time.perf_counter()
    options = ["--agent=oracle", "--network", f"--attempts={_ATTEMPTS}", "-j", _WORKERS, "--json"]
    printed = subprocess.check_output([*REPLAY, "solve", tasks, *options], stderr=subprocess.DEVNULL)
    if [trial["reward"] for trial in json.loads(printed)["trials"]] != [1] * _ATTEMPTS:
        raise SystemExit("Our trials did not all succeed.")
    return time.perf_counter() - began


def _harbor_sec(harbor: str, task: Path, attempts: int) -> float:
    jobs = Path(tempfile.mkdtemp(dir="."))
    command = [harbor, "run", "-p", task, "-a", "oracle", "-k", str(attempts), "-n", _WORKERS, "-o", jobs]
    # Harbor has a Python of its own, which must not find our packages.
    variables = os.environ | {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "PYTHONPATH": ""}
    seconds = timed(lambda: subprocess.run(command, check=True, capture_output=True, env=variables))
    if [path.read_text().strip() for path in jobs.glob("*/*/verifier/reward.txt")] != ["1"] * attempts:
        raise SystemExit("Harbor's trials did not all succeed.")
    return seconds


def beside_harbor(_: DockerEngine) -> Iterator[Figure]:
    task = Path(shutil.copytree(bundled.TASKS / "append-line", "append-line"))
    # Harbor refuses a task without a network where it cannot enforce that. So both get one.
    (task / "task.toml").write_text((task / "task.toml").read_text().replace('network_mode = "no-network"', ""))
    name = f"{_ATTEMPTS} reference-solution trials, two at once"
    harbor = shutil.which(os.environ.get("HARBOR", "harbor"))
    if harbor is None:
        yield Figure(f"{name} (Harbor is not installed)", *medians(partial(_ours_sec, task), rounds=3), 0)
        return
    # In the round that warms up, one trial is enough to build Harbor's image.
    attempts = iter([1, _ATTEMPTS, _ATTEMPTS, _ATTEMPTS])
    seconds = medians(partial(_ours_sec, task), lambda: _harbor_sec(harbor, task, next(attempts)), rounds=3)
    yield Figure(f"{name}, beside Harbor", *seconds, at_most=0.1)
