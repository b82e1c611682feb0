"""Tasks that are made from a git repository."""

import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import logs
from builders import REPLAY

from benchmarks.failures import Scripted
from benchmarks.measuring import Figure, medians, process_sec, timed
from benchmarks.users import as_nobody, environment, is_root, shared_python
from replay import api
from sandboxes.docker.engine import DockerEngine

_TEST = "from total import TOTAL\n\n\ndef test_total_{0}():\n    assert TOTAL == 3\n"
_EDITED_MODULES = ("json/decoder.py", "email/utils.py", "argparse.py", "http/client.py", "logging/handlers.py")


def _task_of(repository: Path, check: str, commands: Sequence[str]) -> Path:
    """Commit the folder, and import a Claude Code log of the commands. Return the task."""
    git = ["git", "-C", repository, "-c", "user.name=bench", "-c", "user.email=bench@localhost"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    log = logs.write_lines(logs.claude(*map(logs.sh, commands), cwd="/app"), f"{repository}.jsonl")
    report = api.import_logs([log], repository=api.Repository(str(repository), check, commit="HEAD"))
    (imported,) = report.trajectories
    return imported.repository.path.absolute()


def _with_tests(count: int) -> Path:
    repository = Path(f"pinned-{count}")
    for number in range(count):
        test = repository / f"tests/part_{number // 100}/test_{number}.py"
        test.parent.mkdir(parents=True, exist_ok=True)
        test.write_text(_TEST.format(number))
    (repository / "total.py").write_text("TOTAL = 0\n")
    return _task_of(repository, "python3 -m pytest -q tests/part_0/test_0.py", ["true"])


def _trial_sec(task: Path) -> float:
    Scripted.commands = ["echo 'TOTAL = 3' > total.py"]
    trials = []
    seconds = timed(lambda: trials.extend(api.solve([task], [api.AgentSpec("benchmarks.failures:Scripted")]).trials))
    if [trial.reward for trial in trials] != [1]:
        raise SystemExit(f"The trial went wrong: {trials}")
    return seconds


def pinned_tests(_: DockerEngine) -> Iterator[Figure]:
    """The check runs one test in both, so the difference is the harness's."""
    tasks = _with_tests(4000), _with_tests(4)
    seconds = medians(*(partial(_trial_sec, task) for task in tasks), rounds=3)
    yield Figure("A trial with 4,000 pinned test files, beside one with 4", *seconds, at_most=1.5)
    # A process reads the files once, which the trials above do not show.
    commands = ([*REPLAY, "solve", task, "--agent=nop"] for task in tasks)
    seconds = medians(*(partial(process_sec, command) for command in commands), rounds=1)
    yield Figure("The same as a whole `solve` process with one trial", *seconds)


def _work_on_a_library() -> list[str]:
    """Return 100 commands that search, edit, compile and commit. None prints, so each matches its log."""
    commands = []
    for number in range(20):
        module = _EDITED_MODULES[number % len(_EDITED_MODULES)]
        commands += [
            f"grep -rn 'def parse' {Path(module).parent} --include='*.py' > /dev/null; true",
            f"sed -i '1a # Step {number}' {module}",
            f"python3 -m py_compile {module}",
            "git status --short > /dev/null",
            f"git -c user.name=a -c user.email=a@localhost commit -qm 'Step {number}' {module}",
        ]
    return commands


def real_repository(_: DockerEngine) -> Iterator[Figure]:
    """The repository is Python's standard library, which every machine that runs this has."""
    repository = Path("library")
    left_out = shutil.ignore_patterns("__pycache__", "site-packages", "test", "lib-dynload", "config-*")
    shutil.copytree(sysconfig.get_path("stdlib"), repository, ignore=left_out)
    task = _task_of(repository, "false", _work_on_a_library())
    homes = (f"home-{number}" for number in range(100))

    python = shared_python(Path.cwd()) if is_root() else None

    def first_replay_sec(**options: Any) -> float:
        command = [python or sys.executable, "-m", "replay", "reproduce", f"{repository}.jsonl", "--task", task]
        command += ["--home", next(homes)]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True, **options))

    as_oneself = partial(first_replay_sec, env=environment())
    if python is None:
        yield Figure(
            "100 actions on a real repository (only root can measure both users)", *medians(as_oneself, rounds=1), 0
        )
        return
    seconds = medians(partial(first_replay_sec, **as_nobody(Path.cwd())), as_oneself, rounds=3)
    yield Figure("100 actions on a real repository, not root beside root", *seconds, at_most=1.3)
