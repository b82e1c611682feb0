"""Fills in whatever the user has left out of a repository's options."""

import glob
from dataclasses import dataclass, field, replace

from replay.capture.check_files import agents_files, overlooked_scripts
from replay.capture.checks import Layout, calls_of_check, choose_test, guess_check, own_tests
from replay.capture.environment import guess_environment, usage_in
from replay.capture.guesses import CommitFiles, Guess
from replay.capture.manifests import Usage
from replay.capture.places import guess_commit, guess_depth
from replay.core.trajectory import Trajectory
from replay.errors import BadInput
from replay.shellcode.runners import RunnerCall
from replay.tasks.repository import TaskMaker
from replay.tasks.repository_files import Repository


@dataclass
class Inferred:
    repository: Repository
    guesses: list[Guess] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    without_setup: Repository | None = None
    """This is worth a try if the image does not build with the set-up."""
    agents_files: list[str] = field(default_factory=list)
    """The guessed check runs these files, and the agent wrote or changed them."""

    def take(self, guess: Guess, **options: object) -> None:
        self.guesses.append(guess)
        self.repository = replace(self.repository, **options)  # type: ignore[arg-type]


def infer(maker: TaskMaker, log: Trajectory, first_action: int = 1) -> Inferred:
    """Complete the maker's options. The actions before `first_action` are only set-up."""
    given = maker.spec
    choice, warnings = guess_commit(maker, log)
    found = Inferred(given, warnings=warnings)
    if not given.commit:
        commit = Guess("commit", choice.commit[:12], choice.why, "--commit")
        found.take(commit, commit=choice.commit, commit_from=choice.why)
    if given.depth is None and (depth := guess_depth(maker.git, choice.commit, log)):
        found.take(depth, depth=int(depth.value))

    paths, _ = maker.list_files(choice.commit)
    files = CommitFiles(maker.git, choice.commit, paths)
    layout = Layout(*maker.directories(log, paths))
    test = choose_test(log, first_action, layout, files, has_fix=bool(given.fix_commit))
    if not given.check:
        _, hidden = maker.read_fix(choice.commit)
        if test is None:
            raise BadInput(
                "the run has no failing test command that can be run again, so there is no check to take. "
                "Pass --check, a command that exits with 0 when the task is solved."
            )
        calls = calls_of_check(test, layout, files, hidden)
        check = guess_check(test, calls, layout)
        found.take(check, check=check.value)
        _pin_scripts(found, calls, layout, files)
        found.agents_files = agents_files(log.actions[first_action - 1 :], calls, layout, files)
    if test and not (given.check or given.fix_commit or given.pin):
        for path in own_tests(log, first_action, test, layout, files):
            unpinned = Guess("unpinned", path, "the run added a failing test to it, so an agent may change it", "--pin")
            found.take(unpinned, pin=(*found.repository.pin, f"!/{path}"))

    _add_environment(found, files, layout.root, usage_in(log, test, layout, given.check))
    return found


def _pin_scripts(found: Inferred, calls: list[RunnerCall], layout: Layout, files: CommitFiles) -> None:
    if not found.repository.pin_tests:
        return
    for path in overlooked_scripts(found.repository.check, calls, layout, files):
        pinned = Guess("pinned", path, "the check runs this script", "--pin")
        # The user's patterns come last, and so can take the script out again.
        found.take(pinned, pin=(f"/{glob.escape(path)}", *found.repository.pin))


def _add_environment(found: Inferred, files: CommitFiles, root: str, usage: Usage) -> None:
    given = found.repository
    environment = guess_environment(given, files, root, usage)
    found.guesses += environment.guesses
    found.warnings += environment.warnings
    found.repository = replace(given, recipe=environment.recipe, setup=tuple(environment.setup))
    if environment.may_be_ready:
        bare = guess_environment(replace(given, setup=("",)), files, root, usage)
        found.without_setup = replace(given, recipe=bare.recipe)
