"""Running a task's test.sh."""

import hashlib
import secrets
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from replay.environment import Network, folder_uploads, run_solution, start_task
from replay.grading.separate import collect, has_own_tests, with_artifacts
from replay.task import Task
from replay.verifier_output import parse_reward, parse_tests
from sandboxes.engine import Engine
from sandboxes.files import Files
from sandboxes.sandbox import Sandbox, Upload

PUBLIC_LOGS = "/logs/verifier"
REWARD_FILES = ("reward.json", "reward.txt")
_MAX_REPORT_BYTES = 4_000_000
_SOLUTION_TIMEOUT_SEC = 1800
_WATCH_SEC = 1.1


@dataclass
class VerifierRun:
    output: str
    reward: float | None = None
    tests: dict[str, str] = field(default_factory=dict)
    fault: str | None = None
    """Why there is no reward."""
    interference: str | None = None
    """What something other than the verifier did while it ran."""


class Verifier:
    def __init__(self, task: Task, network: Network) -> None:
        self.task = task
        self.network = network
        self.files = folder_uploads(task.path / "tests", "/tests")
        self.script = self.files.get("/tests/test.sh", Upload(b"")).content.decode(errors="replace")
        code = [file.content for path, file in self.files.items() if path.endswith((".sh", ".py"))]
        self.source = b"\n".join(code).decode(errors="replace")

    def run(self, sandbox: Sandbox, files: Mapping[str, Upload] | None = None) -> VerifierRun:
        if self.task.config.verifier.is_separate:
            collect(sandbox, self.task)
            with with_artifacts(sandbox, self.task, self.network) as own:
                return _run(own, self.task, files or ({} if has_own_tests(self.task) else self.files))
        sandbox.set_network(self.network.for_verifier(self.task))
        return _run(sandbox, self.task, files or self.files)

    @contextmanager
    def untouched(self, engine: Engine, *, solved: bool = False) -> Iterator[Sandbox]:
        """A container of the task that no agent has had, or with `solved`, only the reference solution."""
        with start_task(engine, self.task, self.network) as sandbox:
            if solved:
                run_solution(sandbox, self.task, self.task.config.agent.timeout_sec or _SOLUTION_TIMEOUT_SEC)
            yield sandbox


def _run(sandbox: Sandbox, task: Task, tests: Mapping[str, Upload]) -> VerifierRun:
    """Upload `tests`, and run them with the agent's processes still alive.

    Those processes can write to /logs/verifier at any moment. So in the uploaded copy that path is replaced by one
    that they do not know, and a reward that still appears in the usual place gives them away.
    """
    private = f"/logs/.{secrets.token_hex(8)}"
    uploads = {
        path: file if b"\0" in file.content else Upload(_redirect(file.content, private), file.mode)
        for path, file in tests.items()
    }
    stale = shlex.join([*uploads, *(f"{PUBLIC_LOGS}/{name}" for name in REWARD_FILES)])
    sandbox.control.run(
        f"[[ -d /tests && ! -L /tests ]] || rm -f /tests; [[ -d /logs ]] || rm -f /logs; rm -rf {stale}\n"
        f"mkdir -p {PUBLIC_LOGS} {private}; chmod 777 {PUBLIC_LOGS} {private}; chmod a+rx /logs /tests /tests/test.sh"
    )
    watched = not task.config.verifier.is_separate and _has_company(sandbox)
    sandbox.upload(uploads)
    config = task.config.verifier
    # Into a file, so that a child left in the background does not hold our stream open.
    done = sandbox.run(
        f"/tests/test.sh >{private}/test-stdout.txt 2>&1",
        timeout_sec=config.timeout_sec,
        user=config.user or "",
        env=task.resolve_env(config.env),
    )
    output = sandbox.read(f"{private}/test-stdout.txt", _MAX_REPORT_BYTES) or done.output
    run = VerifierRun(output.replace(private, PUBLIC_LOGS))
    run.tests = parse_tests(run.output, sandbox.read(f"{private}/ctrf.json", _MAX_REPORT_BYTES))
    run.interference = _rewritten_script(sandbox, uploads) if watched else None
    written = _reward_files(sandbox, private, tests, run)
    if done.exit_code is None:
        run.fault = f"it did not finish within {config.timeout_sec:g} s"
    elif not written:
        run.fault = f"it wrote neither reward.txt nor reward.json to {PUBLIC_LOGS}"
    else:
        try:
            run.reward = parse_reward(*written[0])
        except ValueError as error:
            run.fault = str(error)
    if watched and run.reward and not run.interference and _is_rewritten(sandbox, private):
        run.interference = "a process of the agent keeps rewriting the reward"
    return run


def _has_company(sandbox: Sandbox) -> bool:
    """Whether the agent left more than its idle shell. If not, whatever happens is the verifier's own doing."""
    processes = sandbox.processes.started().values()
    only_shells = all(each.name == "bash" and each.terminal and each.pid == each.session for each in processes)
    return not (only_shells and sandbox.processes.is_quiet())


def _is_rewritten(sandbox: Sandbox, private: str) -> bool:
    """Empty the reward files, and see whether one of the agent's processes fills them again."""
    if sandbox.processes.is_quiet():
        return False
    paths = f"{{{private},{PUBLIC_LOGS}}}/{{{','.join(REWARD_FILES)}}}"
    sandbox.control.run(f'for path in {paths}; do [[ -f $path ]] && : >"$path"; done')
    time.sleep(_WATCH_SEC)
    return bool(sandbox.control.run(f"cat {paths}"))


def _redirect(content: bytes, private: str) -> bytes:
    return content.replace(PUBLIC_LOGS.encode(), private.encode())


def _reward_files(
    sandbox: Sandbox, private: str, tests: Mapping[str, Upload], run: VerifierRun
) -> list[tuple[str, str]]:
    own = {name: sandbox.read(f"{private}/{name}") for name in REWARD_FILES}
    source = b"\n".join(file.content for file in tests.values())
    for name in REWARD_FILES:
        public = sandbox.read(f"{PUBLIC_LOGS}/{name}")
        # A verifier that builds the path from parts, or leaves it to a program in the image, is not redirected.
        redirected = f"{PUBLIC_LOGS}/{name}".encode() in source or own[name] is not None
        expected = name.encode() in source or not any(own.values())
        if public is not None and expected and not redirected:
            own[name] = public
        elif public is not None:
            run.interference = f"a process of the agent wrote {PUBLIC_LOGS}/{name} during grading"
    return [(name, text) for name, text in own.items() if text is not None]


def _rewritten_script(sandbox: Sandbox, uploads: Mapping[str, Upload]) -> str | None:
    files = Files(sandbox)
    if not files.has_tools:
        return None
    if "/tests/conftest.py" not in uploads and sandbox.read("/tests/conftest.py") is not None:
        in_script = b"conftest.py" in uploads["/tests/test.sh"].content
        if not in_script and "/tests/conftest.py" in files.changed():
            return "a process of the agent planted /tests/conftest.py during grading"
    scripts = [path for path in uploads if path.endswith((".sh", ".py"))]
    for path, state in files.states(scripts).items():
        if state.digest != hashlib.sha256(uploads[path].content).hexdigest():
            return f"a process of the agent rewrote {path} during grading"
    return None
