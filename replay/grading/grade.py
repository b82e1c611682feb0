"""From a container that an agent has left to a reward, or to the reason why there is none."""

import re
import shlex
from collections.abc import Collection, Mapping
from importlib.resources import files
from posixpath import basename, dirname
from typing import Literal

from pydantic import BaseModel

from replay.environment import Network, folder_uploads, start_task
from replay.grading import tampering
from replay.grading.verifier import VerifierRun, run_verifier
from replay.task import Task
from replay.textfiles import clip
from replay.verifier_output import setup_failure
from sandboxes.changes import ChangeTracker
from sandboxes.sandbox import Sandbox, Upload

_MAX_STORED_OUTPUT_CHARS = 32_000


class Grade(BaseModel):
    status: Literal["scored", "tampered", "error"]
    reward: float | None = None
    """Only a scored grade has one."""
    tests: dict[str, str] = {}
    output: str = ""
    reason: str | None = None


def grade(
    sandbox: Sandbox, tracker: ChangeTracker, task: Task, network: Network, *, inherited: Collection[str] = ()
) -> Grade:
    """Run the verifier. No agent may get this container afterwards, as it then holds the tests.

    `inherited` are files that an earlier agent wrote, before the snapshot that this container started from.
    """
    changes = tracker.scan()
    written = [path for path, change in changes.items() if change.after and change.after.kind != "directory"]
    tests = folder_uploads(task.path / "tests", "/tests")
    script = tests["/tests/test.sh"].content.decode(errors="replace")
    if trick := tampering.planted(written, tests) or _shadowed_tool(sandbox, tracker, written, script):
        return Grade(status="tampered", reason=trick)
    strays = [path for path, change in changes.items() if path.startswith("/tests/") and not change.before]
    sandbox.control.run(f"rm -rf -- {shlex.join(strays + [p for p in inherited if p.startswith('/tests/')])}")
    sandbox.set_network(network.for_verifier(task))
    run = run_verifier(sandbox, task, tests)
    output = clip(run.output, _MAX_STORED_OUTPUT_CHARS)
    suspects = tampering.python_suspects([*written, *inherited], sandbox.workdir)
    if trick := run.interference or _rigged_runner(sandbox, task, tests, run, suspects):
        return Grade(status="tampered", output=output, reason=trick)
    if fault := _fault(sandbox, task, network, tests, run, touched=bool(changes or inherited)):
        return Grade(
            status="error", output=output, reason=f"The verifier {task.path / 'tests/test.sh'} failed: {fault}"
        )
    return Grade(status="scored", reward=run.reward, tests=run.tests, output=output)


def _shadowed_tool(sandbox: Sandbox, tracker: ChangeTracker, written: list[str], script: str) -> str | None:
    directories = {"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}
    directories |= set(sandbox.env.get("PATH", "").split(":"))
    programs = [path for path in written if dirname(path) in directories]
    if not programs:
        return None
    originals = tracker.image_files.states([f"{place}/{basename(path)}" for place in directories for path in programs])
    databases = [path for path in written if path.startswith(("/var/lib/", "/lib/apk/"))]
    return tampering.shadowed_tool([*programs, *databases], {basename(path) for path in originals}, script)


def _rigged_runner(
    sandbox: Sandbox, task: Task, tests: Mapping[str, Upload], run: VerifierRun, suspects: list[str]
) -> str | None:
    if not suspects or run.reward is None or run.reward <= 0:
        return None
    script = tests["/tests/test.sh"].content
    rigged = False
    if failing := tampering.sabotaged(tests):
        again = run_verifier(sandbox, task, failing)
        rigged = again.reward is not None and again.reward >= run.reward
    elif runners := set(
        re.findall(r"\b(?:python[\d.]* -m pytest|pytest|python[\d.]*)\b", script.decode(errors="replace"))
    ):
        probe = files("replay.grading").joinpath("runner_probe.sh").read_text(encoding="utf-8")
        command = f"set -- {shlex.join(sorted(runners))}\n{probe}"
        rigged = "rigged" in sandbox.run(command, timeout_sec=60, user=task.config.verifier.user or "").output
    return f"the verifier passes even tests that must fail, and the agent wrote {suspects[0]}" if rigged else None


def _fault(
    sandbox: Sandbox, task: Task, network: Network, tests: Mapping[str, Upload], run: VerifierRun, *, touched: bool
) -> str | None:
    broken = None if run.reward and run.reward > 0 else setup_failure(run.output, task.instruction)
    if broken and broken.needs_network and not network.for_verifier(task):
        fix = "It needs a network: pass --verifier-network, or put its tools into the image."
    else:
        fix = "Put its tools into the image." if broken else "Run `replay tasks check` on the task."
    if run.fault:
        return f"{run.fault}. {fix}"
    if not broken:
        return None
    if touched and not (broken.needs_network and network.for_verifier(task)):
        # If the verifier works in an untouched container, the agent broke it, and the 0 is the agent's own.
        with start_task(sandbox.engine, task, network) as untouched:
            untouched.set_network(network.for_verifier(task))
            if not setup_failure(run_verifier(untouched, task, tests).output, task.instruction):
                return None
    return f"it ran no test ({broken.evidence}). {fix}"
