"""Takes the check from the tests that a run itself ran. It never makes one up."""

import posixpath
import re
import shlex
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from replay.capture.guesses import CommitFiles, Guess
from replay.core.trajectory import Action, Trajectory
from replay.grading.logged_tests import LoggedTest, left_failing, logged_tests
from replay.shellcode.command_text import calls_in, only_reads, program_of
from replay.shellcode.runners import RunnerCall, joined
from replay.tasks.repository import tests_among

_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_NODE_TEST = re.compile(r"\.(test|spec)\.[cm]?[jt]sx?$")
# These runners take test files as arguments, except for Go's, which takes their folders.
_TEST_FILES = {
    "pytest": _PYTHON_TEST,
    "unittest": _PYTHON_TEST,
    "script": _PYTHON_TEST,
    "jest": _NODE_TEST,
    "npm": _NODE_TEST,
    "go": re.compile(r"_test\.go$"),
}
_SHELL_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s"'\\])+""")
SOURCE_FILE = re.compile(r"[\w./-]+\.(?:py|sh|[cm]?[jt]sx?|go|rs|rb)\b")
_NAMED_TEST = re.compile(rf"({SOURCE_FILE.pattern})((?:::\w+)*)")
_FILE_WRITERS = ("tee", "sed", "cp", "mv")


@dataclass(frozen=True)
class Layout:
    """Where things lie in the container."""

    root: str
    workdir: str

    def from_root(self, path: str, cwd: str | None = None) -> str:
        """Return a path of the log as seen from the repository's root. Outside of it, that begins with `..`."""
        return posixpath.relpath(posixpath.join(self.workdir, cwd or "", path), self.root)


def choose_test(
    log: Trajectory, first_action: int, layout: Layout, files: CommitFiles, *, has_fix: bool
) -> LoggedTest | None:
    """Return the last test command that failed from `first_action` on, and best one that was never made to pass.

    The tests of a fix show a failure where the agent's own passed, so with a fix any test command will do.
    """
    tests = [test for test in logged_tests(log) if _can_run_again(log, test, layout, files, has_fix=has_fix)]
    own = [test for test in tests if test.action >= first_action]
    candidates = left_failing(own) or [test for test in own if test.failed]
    if not candidates and has_fix:
        candidates = [test for test in tests if test.failed is not None]
    return candidates[-1] if candidates else None


def _can_run_again(log: Trajectory, test: LoggedTest, layout: Layout, files: CommitFiles, *, has_fix: bool) -> bool:
    """A check that needs a scratch file of the agent's would fail whatever a recovery does."""
    scratch = new_files_in(test, layout, files)
    if not scratch:
        return True
    if has_fix:
        # The fix is tried without the agent's files. Its tests can replace arguments, but not a script.
        return test.runner != "script"
    names = {posixpath.basename(path) for path in scratch}
    commands = [action.text for action in log.actions[test.action - 1 :] if action.kind == "command"]
    removals = [call for command in commands for call in calls_in(command) if program_of(call) == "rm"]
    patterns = [posixpath.basename(word) for call in removals for word in call.argv[1:]]
    return not any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def new_files_in(test: LoggedTest, layout: Layout, files: CommitFiles) -> list[str]:
    """Return the source files that the command names and that the commit lacks."""
    named = [
        layout.from_root(word, call.surroundings.cwd) for call in test.calls for word in SOURCE_FILE.findall(call.text)
    ]
    # Some runners take a part of a path, or a path from the root wherever they are started.
    return [path for path in named if not any(each.endswith(posixpath.basename(path)) for each in files.paths)]


def guess_check(test: LoggedTest, calls: list[RunnerCall], layout: Layout) -> Guess:
    """Return the check that makes these calls, in the directory where the test ran."""
    which = "failing test command" if test.failed else "test command"
    reason = f"the last {which}, action {test.action} of the log ({test.evidence})"
    if calls != list(test.calls):
        reason += ", turned to the fix's tests"
    command = joined([_naming_each_test(call) for call in calls])
    folder = posixpath.relpath(posixpath.join(layout.workdir, test.cwd or ""), layout.workdir)
    if folder != ".":
        command = f"cd {shlex.quote(folder)} && {command}"
    return Guess("check", command, reason, "--check")


def calls_of_check(test: LoggedTest, layout: Layout, files: CommitFiles, hidden: list[str]) -> list[RunnerCall]:
    """`hidden` are the tests of the real fix, which the check must run too."""
    return [_with_hidden_tests(call, layout, files, hidden) for call in test.calls]


def _naming_each_test(call: RunnerCall) -> RunnerCall:
    """The verifier asks pytest for each test's outcome, and an `-r` of the agent's would override that."""
    if call.runner == "pytest" and re.search(r" -[qvxs]*r(?!A\b)", call.text):
        return replace(call, text=f"{call.text} -rA")
    return call


def _with_hidden_tests(call: RunnerCall, layout: Layout, files: CommitFiles, hidden: list[str]) -> RunnerCall:
    """Point a command that picks some tests at the whole files that the fix has changed."""
    picked = [word for word in call.targets if re.search("[./:]|test", word)]
    filters = [each for each in call.filters if each.startswith("-")]
    is_narrow = bool(picked or filters) and "./..." not in picked and " discover" not in call.text
    if call.runner not in _TEST_FILES or not is_narrow:
        return call
    here = layout.from_root(".", call.surroundings.cwd)
    targets = [posixpath.relpath(path, here) for path in hidden if _TEST_FILES[call.runner].search(path)]
    if not targets:
        return call
    if call.runner == "go":
        targets = [f"./{posixpath.dirname(path)}" for path in targets]
    for word in picked:
        # A test that the agent wrote is not there when the fix is tried.
        file = word.partition("::")[0]
        path = posixpath.normpath(posixpath.join(here, file))
        if path in files.paths or files.has_folder(path):
            targets.append(file)
    return replace(call, text=f"{_without(call.text, [*picked, *filters])} {shlex.join(dict.fromkeys(targets))}")


def _without(command: str, arguments: list[str]) -> str:
    """An option with its value is spelled `-k=value` among the `arguments`. The other words keep their quotes."""
    kept: list[str] = []
    for word in _SHELL_WORD.findall(command):
        plain = "".join(shlex.split(word))
        if kept and f"{kept[-1]}={plain}" in arguments:
            kept.pop()
        elif plain not in arguments:
            kept.append(word)
    return " ".join(kept)


def own_tests(log: Trajectory, first_action: int, test: LoggedTest, layout: Layout, files: CommitFiles) -> list[str]:
    """Return the files with tests that the run itself added, and that the failing command's output names.

    The verifier puts the commit's tests back, and without these the check would pass on the wreckage.
    """
    actions = log.actions[first_action - 1 : test.action]
    found = set()
    for file, names in set(_NAMED_TEST.findall(actions[-1].output or "")):
        path = layout.from_root(file, test.cwd)
        if path.startswith("..") or not tests_among([path]):
            continue
        is_new = path not in files.paths or names.rpartition(":")[2] not in files.text(path)
        if is_new and any(writes(action, posixpath.basename(path)) for action in actions):
            found.add(path)
    return sorted(found)


def writes(action: Action, name: str) -> bool:
    """Return whether the action seems to write a file of this name, in any folder."""
    if action.kind != "command":
        return name in action.summary
    for call in calls_in(action.text):
        written = [target for how, target in call.redirects if ">" in how]
        if program_of(call) in _FILE_WRITERS and not only_reads(action.text):
            written += call.argv[1:]
        if name in map(posixpath.basename, written):
            return True
    return False
