"""From a container that an agent has left to a reward, or to the reason why there is none."""

import shlex
from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel

from replay.environment import Network
from replay.grading import tampering
from replay.grading.verifier import Verifier, VerifierRun
from replay.redaction import Vault
from replay.task import Task
from replay.textfiles import clip
from replay.verifier_output import setup_failure
from sandboxes.changes import ChangeTracker
from sandboxes.engine import Engine
from sandboxes.sandbox import Sandbox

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
    verifier = Verifier(task, network)
    changes = tracker.scan()
    written = [path for path, change in changes.items() if change.after and change.after.kind != "directory"]
    shared = not task.config.verifier.is_separate
    if shared and (
        trick := tampering.planted(written, verifier) or tampering.shadowed_tool(sandbox, written, verifier)
    ):
        return Grade(status="tampered", reason=trick)
    added = [path for path, change in changes.items() if not change.before]
    sandbox.control.run(f"rm -rf -- {shlex.join(p for p in [*added, *inherited] if p.startswith('/tests/'))}")
    run = verifier.run(sandbox)
    output = Vault(task.host.values).hide(clip(run.output, _MAX_STORED_OUTPUT_CHARS))
    trick = run.interference
    if not trick and run.reward is not None and run.reward > 0:
        trick = tampering.rigged_runner(sandbox, [*written, *inherited], verifier, run.reward)
    if trick:
        return Grade(status="tampered", output=output, reason=trick)
    if fault := _fault(sandbox.engine, verifier, run):
        reason = Vault(task.host.values).hide(f"The verifier {task.path}/tests/test.sh failed: {fault}")
        return Grade(status="error", output=output, reason=reason)
    return Grade(status="scored", reward=run.reward, tests=run.tests, output=output)


def _fault(engine: Engine, verifier: Verifier, run: VerifierRun) -> str | None:
    task = verifier.task
    online = verifier.network.for_verifier(task)
    broken = None if run.reward and run.reward > 0 else setup_failure(run.output, task.instruction)
    if broken and broken.needs_network and not online:
        fix = "It needs a network: pass --verifier-network, or put its tools into the image."
    else:
        fix = "Put its tools into the image." if broken else "Run `replay tasks check` on the task."
    if run.fault:
        return f"{run.fault}. {fix}"
    if not broken or not (broken.certain or task.has_solution):
        return None
    if not (broken.needs_network and online):
        # If it works after the reference solution, then what it missed was the agent's to provide or to leave alone.
        with verifier.untouched(engine, solved=task.has_solution) as control:
            again = verifier.run(control)
        if (again.reward or 0) > 0 or not setup_failure(again.output, task.instruction):
            return None
    return f"it ran no test ({broken.evidence}). {fix}"
