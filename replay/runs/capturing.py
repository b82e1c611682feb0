"""Makes the tasks that come from a repository, with the user's options or with guessed ones."""

import posixpath
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from replay.capture import turns
from replay.capture.auto import Inferred, infer
from replay.capture.check_files import warning_of
from replay.capture.places import guess_repository
from replay.core.trajectory import Trajectory
from replay.errors import BadInput
from replay.hooks.evidence import Supplied, Supplier
from replay.runs.import_results import ImportedRun
from replay.runs.settings import Settings
from replay.runs.tasks import TaskCheck, check_tasks
from replay.tasks.images import task_image
from replay.tasks.repository import TaskMaker, open_repository
from replay.tasks.repository_files import Repository
from replay.tasks.task import Task, load_task
from sandboxes import open_engine
from sandboxes.errors import BuildFailed


class RepositoryTasks:
    """Writes each run's task into `workspace`. Repositories stay open until `cleanup` ends."""

    def __init__(
        self, given: Repository, workspace: Path, left_out: Sequence[Path], cleanup: ExitStack, settings: Settings
    ) -> None:
        """`left_out` are files and folders that may lie in the checkout, and are no part of a run's start."""
        self._given = given
        self._workspace = workspace
        self._left_out = left_out
        self._cleanup = cleanup
        self._settings = settings
        self._opened: dict[str, TaskMaker] = {}

    def open(self, source: str, *, needs_check: bool) -> TaskMaker:
        if source not in self._opened:
            repository = open_repository(replace(self._given, source=source), needs_check=needs_check)
            self._opened[source] = self._cleanup.enter_context(repository)
        return self._opened[source]

    def as_given(self, run: Trajectory, result: ImportedRun) -> Task:
        maker = self.open(self._given.source, needs_check=True)
        return self._report(self._supply(maker, maker.spec, run), result)

    def guessed(self, run: Trajectory, span: turns.Span | None, result: ImportedRun, *, may_build: bool) -> Task:
        source = self._given.source
        if not source:
            result.guesses.append(guess_repository(run))
            source = result.guesses[-1].value
        maker = self.open(source, needs_check=False)
        if span:
            inferred = infer(maker, turns.up_to(run, span), span.actions_before + 1)
        else:
            inferred = infer(maker, run)
        result.guesses += inferred.guesses
        result.warnings += inferred.warnings
        supplied = self._supply(maker, inferred.repository, run)
        if may_build and inferred.without_setup and not self._builds(supplied, inferred, result):
            secrets = supplied.secrets
            supplied = replace(self._supply(maker, inferred.without_setup, run), secrets=secrets)
        if unpinned := [path for path in inferred.agents_files if path not in supplied.task.pinned]:
            result.warnings.append(warning_of(unpinned, supplied.task.root))
        return self._report(supplied, result)

    def _supply(self, opened: TaskMaker, spec: Repository, run: Trajectory) -> Supplied:
        return Supplier(TaskMaker(spec, opened.git, opened.root), self._left_out).supply(run, self._workspace)

    def _builds(self, supplied: Supplied, inferred: Inferred, result: ImportedRun) -> bool:
        """Try the guessed set-up. If it fails, take that guess back."""
        try:
            with open_engine() as engine:
                task_image(engine, load_task(supplied.task.path, self._settings.host))
        except BuildFailed as error:
            last_lines = "\n".join(str(error).strip().splitlines()[-5:])
            result.warnings.append(
                f"The image does not build with the guessed set-up, `{'; '.join(inferred.repository.setup)}`, so the "
                f"task has none. If the image lacks the project's dependencies, pass --setup.\n{last_lines}"
            )
            result.guesses = [guess for guess in result.guesses if guess.what != "setup"]
            return False
        return True

    def _report(self, supplied: Supplied, result: ImportedRun) -> Task:
        result.repository = supplied.task
        result.snapshots = supplied.snapshots
        result.secrets += supplied.secrets
        result.warnings += supplied.task.warnings + supplied.warnings
        return load_task(supplied.task.path, self._settings.host)


def prove_fix(task: Task, hidden: list[str], settings: Settings) -> TaskCheck:
    """Raise BadInput unless the check and its `hidden` tests fail at the task's start, and pass with the fix."""
    with open_engine() as engine:
        # A trial would only report that it got no reward.
        task_image(engine, task)
    (proof,) = check_tasks(task.path, settings)
    if problem := "\n".join(proof.problems) or _unproven(proof, hidden):
        raise BadInput(
            "with the tests of --fix-commit, the check must fail before the fix and pass after it. Nothing is stored. "
            f"Pass a --check that runs just the tests that matter. The task that was tried is {task.path}.\n{problem}"
        )
    return proof


def _unproven(proof: TaskCheck, hidden: list[str]) -> str | None:
    """The check may fail for an older test's sake. That can be told where results name their files, as pytest's do."""
    by_file = [(name.partition("::")[0], outcomes) for name, outcomes in proof.tests.items() if ".py::" in name]
    names = {posixpath.basename(path) for path in hidden if path.endswith(".py")}
    outcomes = [each for file, each in by_file if posixpath.basename(file) in names]
    has_test_file = any(name.startswith("test_") or name.endswith("_test.py") for name in names)
    if by_file and has_test_file and not outcomes:
        return f"The check runs no test of {', '.join(sorted(names))}."
    if outcomes and all(before == after for before, after in outcomes):
        return "Every hidden test passes without the fix."
    return None
