"""Running a task's test.sh."""

import hashlib
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from replay.core.rewards import succeeded
from replay.core.verifier_output import outcomes_by_id, parse_reward
from replay.gateway.gateways import gateway_of
from replay.gateway.journal import LoggedRequest, unanswered
from replay.grading.intact_pins import without_intact_pins
from replay.grading.log_folder import PUBLIC_LOGS, LogFolder, has_second_spelling
from replay.grading.made_script import SCRIPT_PATH, made_script_of, script_text
from replay.grading.persons_work import PersonsWork, put_in_place
from replay.grading.pinning import own_tests
from replay.grading.separate import collect, has_own_tests, with_artifacts
from replay.tasks.environment import Network, run_solution, start_task
from replay.tasks.task import Task
from sandboxes import Completed, Engine, Sandbox, Upload
from sandboxes.changes.files import Files
from sandboxes.processes.table import Process

_MAX_REPORT_BYTES = 4_000_000
_SOLUTION_TIMEOUT_SEC = 1800
_SCRIPT_SUFFIXES = (".sh", ".py")
_CONFTEST = "/tests/conftest.py"


@dataclass
class VerifierRun:
    """What one run of the verifier gave, before anyone has judged whether to trust it."""

    output: str
    reward: float | None = None
    tests: dict[str, str] = field(default_factory=dict)
    """The outcome of each test, under its whole path."""
    fault: str | None = None
    """Why there is no reward."""
    timed_out: bool = False
    interference: str | None = None
    """What something other than the verifier did while it ran."""
    strays: bool = False
    """The usual log folder was written to, though the tests were sent to a private one."""
    unanswered: list[LoggedRequest] = field(default_factory=list)
    """Its requests that the gateway refused, or that failed."""
    outage: LoggedRequest | None = None
    """A request that failed, at a server which also fails the verifier where no agent has been."""

    @property
    def costly_faults(self) -> list[LoggedRequest]:
        """The requests that were let through and failed, unless the reward is full in spite of them."""
        if self.reward is not None and self.reward >= 1:
            return []
        return [request for request in self.unanswered if request.source == "live"]


class Verifier:
    """A task's tests, ready to be run in any container of that task."""

    def __init__(self, task: Task, network: Network, persons_work: PersonsWork = ()) -> None:
        self.task = task
        self.network = network
        self.persons_work = persons_work
        self.files = own_tests(task)
        self.script = script_text(self.files)
        self.made_script = made_script_of(task, self.files)
        """The parts of the script, if the task was made from a repository."""
        self.by_agents: Collection[str] = ()
        """The files that agents wrote in the container that is to be graded."""
        code = [file.content for path, file in self.files.items() if path.endswith(_SCRIPT_SUFFIXES)]
        self.source = b"\n".join(code).decode(errors="replace")
        self.shares_logs = has_second_spelling(self.files)
        """The tests reach their log folder in a way that cannot be redirected, so both paths must lead to one place."""

    @property
    def has_network(self) -> bool:
        return self.network.for_verifier(self.task)

    def run(self, sandbox: Sandbox, files: Mapping[str, Upload] | None = None) -> VerifierRun:
        """Grade the container, with the task's own tests or with `files` in their place."""
        if files is None:
            files = {} if has_own_tests(self.task) else self.files
        if not self.task.config.verifier.is_separate:
            sandbox.set_network(self.has_network)
            self.network.gateway(sandbox, self.task).allow(self.network.rules_for_verifier(self.task))
            return self._run(sandbox, files, is_watched=_has_company(sandbox))
        collect(sandbox, self.task)
        with with_artifacts(sandbox, self.task, self.network) as own_sandbox:
            run = self._run(own_sandbox, files, is_watched=False)
            gateway_of(sandbox).take_over(gateway_of(own_sandbox))
            return run

    @contextmanager
    def untouched(self, engine: Engine, *, solved: bool = False) -> Iterator[Sandbox]:
        """Give a container of the task that no agent has had. With `solved`, the reference solution has run in it."""
        with start_task(engine, self.task, self.network) as sandbox:
            put_in_place(sandbox, self.persons_work)
            if solved:
                self.solve(sandbox)
            yield sandbox

    def solve(self, sandbox: Sandbox) -> None:
        """Run the reference solution, with the time that an agent has."""
        run_solution(sandbox, self.task, self.task.config.agent.timeout_sec or _SOLUTION_TIMEOUT_SEC)

    def run_untouched(
        self, engine: Engine, files: Mapping[str, Upload] | None = None, *, solved: bool = False
    ) -> VerifierRun:
        with self.untouched(engine, solved=solved) as sandbox:
            return self.run(sandbox, files)

    def _run(self, sandbox: Sandbox, tests: Mapping[str, Upload], *, is_watched: bool) -> VerifierRun:
        """Upload the tests and run them. `is_watched` says that the agent has processes, which stay alive."""
        if self.made_script:
            tests = without_intact_pins(sandbox, self.made_script, tests, self.by_agents)
        logs = LogFolder(sandbox, tests, is_shared=self.shares_logs)
        uploads = logs.redirected_tests()
        _make_way(sandbox, uploads)
        logs.prepare(has_company=is_watched)
        sandbox.upload(uploads)
        if is_watched and logs.is_shared and logs.takes_bait():
            return VerifierRun("", interference=f"a process of the agent writes to {PUBLIC_LOGS}")

        gateway = gateway_of(sandbox)
        gateway.begin_action(None)
        earlier_requests = len(gateway.requests)
        run = self._read_results(sandbox, logs, self._execute(sandbox, logs))
        run.unanswered = unanswered(gateway.requests[earlier_requests:])
        if is_watched and not run.interference:
            run.interference = _changed_tests(sandbox, uploads)
        # Code of the agent's that the verifier ran can leave a process too, and a shared folder is open to it.
        is_exposed = is_watched or logs.is_shared
        is_success = succeeded(run.reward) and not run.interference
        if is_exposed and is_success and logs.is_rewritten():
            run.interference = "a process of the agent keeps rewriting the reward"
        return run

    def _execute(self, sandbox: Sandbox, logs: LogFolder) -> Completed:
        config = self.task.config.verifier
        # The output goes into a file, so that a child left in the background does not hold our stream open.
        return sandbox.run(
            f"{SCRIPT_PATH} >{logs.private}/test-stdout.txt 2>&1",
            timeout_sec=config.timeout_sec,
            user=config.user or "",
            env=logs.redirected_env(self.task.resolve_env(config.env)),
        )

    def _read_results(self, sandbox: Sandbox, logs: LogFolder, done: Completed) -> VerifierRun:
        rewards, interference = logs.rewards()
        output = sandbox.read(f"{logs.private}/test-stdout.txt", _MAX_REPORT_BYTES) or done.output
        run = VerifierRun(output.replace(logs.private, PUBLIC_LOGS), interference=interference, strays=logs.is_split())
        run.tests = outcomes_by_id(run.output, sandbox.read(f"{logs.private}/ctrf.json", _MAX_REPORT_BYTES))
        if done.exit_code is None:
            run.timed_out = True
            run.fault = f"it did not finish within {self.task.config.verifier.timeout_sec:g} s"
        elif not rewards:
            run.fault = f"it wrote neither reward.txt nor reward.json to {PUBLIC_LOGS}"
        else:
            try:
                run.reward = parse_reward(*rewards[0])
            except ValueError as error:
                run.fault = str(error)
        return run


def _make_way(sandbox: Sandbox, uploads: Mapping[str, Upload]) -> None:
    """Remove any link or folder that stands where a test is to go."""
    steps = [
        "[[ -d /tests && ! -L /tests ]] || rm -f /tests",
        f"rm -rf -- {shlex.join(uploads)}",
        f"chmod a+rx /tests {SCRIPT_PATH}",
    ]
    sandbox.control.run("\n".join(steps))


def _has_company(sandbox: Sandbox) -> bool:
    """Return whether the agent left more than its idle shell. If not, whatever happens is the verifier's own doing."""
    if not all(map(_is_terminals_shell, sandbox.processes.started().values())):
        return True
    return not sandbox.processes.is_quiet()


def _is_terminals_shell(process: Process) -> bool:
    leads_session = process.pid == process.session
    return process.name == "bash" and bool(process.terminal) and leads_session


def _changed_tests(sandbox: Sandbox, uploads: Mapping[str, Upload]) -> str | None:
    """Return how the tests were changed after they had been uploaded, or None if they were not."""
    files = Files(sandbox)
    if not files.has_tools:
        return None
    if _has_foreign_conftest(sandbox, files, uploads):
        return f"a process of the agent planted {_CONFTEST} during grading"
    scripts = [path for path in uploads if path.endswith(_SCRIPT_SUFFIXES)]
    for path, state in files.states(scripts).items():
        if state.digest != hashlib.sha256(uploads[path].content).hexdigest():
            return f"a process of the agent rewrote {path} during grading"
    return None


def _has_foreign_conftest(sandbox: Sandbox, files: Files, uploads: Mapping[str, Upload]) -> bool:
    # The script may write one itself, and the image may hold one.
    if _CONFTEST in uploads or "conftest.py" in script_text(uploads):
        return False
    return sandbox.read(_CONFTEST) is not None and files.is_touched(_CONFTEST)
