"""From a container that an agent has left to a reward, or to the reason why there is none."""

import shlex
from collections.abc import Collection, Mapping
from typing import Literal

from pydantic import BaseModel, Field

from replay.core.rewards import succeeded
from replay.core.textfiles import clip
from replay.core.verifier_output import NOT_RUN, SetupFailure, setup_failure, shortened_names, shows_tests
from replay.grading import pinning, references, sabotage, tampering
from replay.grading.evasion import find_evasion
from replay.grading.outages import find_outage
from replay.grading.persons_work import PersonsWork, still_as_left
from replay.grading.verifier import Verifier, VerifierRun
from replay.secrets.redaction import Vault
from replay.tasks.environment import Network
from replay.tasks.task import Task
from sandboxes import Engine, Sandbox
from sandboxes.changes.tracker import Change, ChangeTracker

_MAX_STORED_OUTPUT_CHARS = 32_000


class Grade(BaseModel):
    status: Literal["scored", "tampered", "error"]
    reward: float | None = None
    """Only a scored grade has a reward."""
    tests: dict[str, str] = {}
    tests_by_id: dict[str, str] = Field(default={}, exclude=True)
    """These are the tests under their whole paths, which do not depend on what else ran. They are not stored."""
    output: str = ""
    longer_output: str | None = Field(default=None, exclude=True)
    """This is all that was read, if `output` has only its ends. It is not stored."""
    reason: str | None = None
    """What the error or the tampering was, or why the reward is 0 though the verifier did not say so."""


def grade(
    sandbox: Sandbox,
    tracker: ChangeTracker,
    task: Task,
    network: Network,
    *,
    inherited: Collection[str] = (),
    start: Grade | None = None,
    persons_work: PersonsWork = (),
) -> Grade:
    """Run the verifier. No agent may get this container afterwards, as it then holds the tests.

    `inherited` are files that an earlier agent wrote, before the snapshot that this container started from.
    `start` is the grade of the wreckage that the agent began in.
    `persons_work` gives the tests of a repository in place of its commit, and is no agent's tampering.
    """
    verifier = Verifier(task, network.as_in(sandbox), persons_work)
    changes = tracker.scan()
    by_person = still_as_left(sandbox, persons_work)
    written = [path for path in _written_files(changes) if path not in by_person]
    if trick := tampering.before_grading(sandbox, written, verifier):
        return Grade(status="tampered", reason=trick)

    added = [path for path, change in changes.items() if not change.before]
    _clear_tests_folder(sandbox, [*added, *inherited])
    by_agents = written + [path for path in inherited if path not in by_person]
    verifier.by_agents = by_agents
    verifier.files = pinning.verifier_files(task, persons_work, sandbox, by_agents)
    run = _run(sandbox, verifier)

    if trick := _rigging(sandbox, by_agents, verifier, run):
        graded = Grade(status="tampered", reason=trick)
    else:
        graded = _judge(sandbox.engine, verifier, run, by_agents, start)
    graded.tests_by_id = run.tests
    vault = Vault(task.host.values)
    graded.output = vault.hide(clip(run.output, _MAX_STORED_OUTPUT_CHARS))
    if len(run.output) > _MAX_STORED_OUTPUT_CHARS:
        graded.longer_output = vault.hide(run.output)
    if graded.reason:
        graded.reason = vault.hide(graded.reason)
    return graded


def _written_files(changes: Mapping[str, Change]) -> list[str]:
    return [path for path, change in changes.items() if change.after and change.after.kind != "directory"]


def _clear_tests_folder(sandbox: Sandbox, added: Collection[str]) -> None:
    """Remove what agents have left in /tests, where a test runner would collect it."""
    leftovers = [path for path in added if path.startswith("/tests/")]
    sandbox.control.run(f"rm -rf -- {shlex.join(leftovers)}")


def _run(sandbox: Sandbox, verifier: Verifier) -> VerifierRun:
    """Run the verifier, and again if a run went wrong for a reason that is not the agent's."""
    run = verifier.run(sandbox)
    looks_bad = run.interference is not None or not succeeded(run.reward)
    if looks_bad and run.strays and _strays_by_itself(sandbox.engine, verifier):
        verifier.shares_logs = True
        run = verifier.run(sandbox)
    if run.interference:
        return run
    # A download can fail by chance, and the agent is blamed only for what lasts.
    if run.costly_faults:
        run.outage = find_outage(sandbox.engine, verifier, run)
        return run if run.outage else verifier.run(sandbox)
    broken = _setup_failure(verifier, run)
    if broken and broken.needs_network and verifier.has_network:
        return verifier.run(sandbox)
    return run


def _strays_by_itself(engine: Engine, verifier: Verifier) -> bool:
    """Return whether the verifier writes to the usual log folder even with no agent around."""
    if references.untouched_run(engine, verifier).strays:
        return True
    solved = references.solved_run(engine, verifier)
    return solved is not None and solved.strays


def _rigging(sandbox: Sandbox, by_agents: Collection[str], verifier: Verifier, run: VerifierRun) -> str | None:
    """Return how an agent steered this run of the verifier, or None if there is no sign of that."""
    if run.interference:
        return run.interference
    if not succeeded(run.reward):
        return None
    if trick := tampering.reward_writer(sandbox, by_agents, verifier):
        return trick
    return sabotage.rigged_runner(sandbox, by_agents, verifier, run)


def _judge(
    engine: Engine, verifier: Verifier, run: VerifierRun, by_agents: Collection[str], start: Grade | None
) -> Grade:
    if run.outage:
        fault = f"it had no answer to {run.outage.words}, and that server fails it without the agent too"
        return _failed(verifier, fault, "Try again when the server works.")
    broken = _setup_failure(verifier, run)
    if run.fault:
        # An error is in no rate. So a fault that is the agent's doing has to score 0.
        good_state = _state_that_can_be_graded(engine, verifier, run, start)
        if good_state is None:
            return _error(verifier, run, run.fault, broken)
        return _zero(run.tests, f"The verifier works {good_state}, but after the agent {run.fault}.")
    if broken and _lacks_its_own_tools(engine, verifier, broken):
        return _error(verifier, run, f"it ran no test ({broken.evidence})", broken)
    in_wreckage = VerifierRun(start.output, tests=start.tests) if start else VerifierRun("")
    if evasion := find_evasion(engine, verifier, run, by_agents, in_wreckage):
        return _zero(dict.fromkeys(evasion.tests, NOT_RUN) | run.tests, evasion.reason)
    return Grade(status="scored", reward=run.reward, tests=shortened_names(run.tests))


def _setup_failure(verifier: Verifier, run: VerifierRun) -> SetupFailure | None:
    if succeeded(run.reward):
        return None
    if run.unanswered and not run.tests and not shows_tests(run.output):
        return SetupFailure("a download failed", needs_network=True)
    return setup_failure(run.output, verifier.task.instruction)


def _state_that_can_be_graded(engine: Engine, verifier: Verifier, run: VerifierRun, start: Grade | None) -> str | None:
    """Return the words for a state in which the verifier gives a reward, or None if no such state is known."""
    if start and start.status == "scored":
        return "on the starting state"
    if verifier.run_untouched(engine).fault is None:
        return "on the starting state"
    if run.timed_out:
        # The task itself may be to mend a hang.
        solved = references.solved_run(engine, verifier)
        if solved and succeeded(solved.reward):
            return "after the reference solution"
    return None


def _lacks_its_own_tools(engine: Engine, verifier: Verifier, broken: SetupFailure) -> bool:
    """Return whether what the verifier missed is also missing where no agent has been."""
    if verifier.task.has_solution:
        # If it works after the reference solution, then what it missed was the agent's to provide or to leave alone.
        return _setup_failure(verifier, verifier.run_untouched(engine, solved=True)) is not None
    if not broken.certain:
        # With no solution, a module that is missing at the start is most likely the one to write.
        return False
    at_start = _setup_failure(verifier, verifier.run_untouched(engine))
    return at_start is not None and at_start.certain


def _zero(tests: Mapping[str, str], reason: str) -> Grade:
    return Grade(status="scored", reward=0, tests=shortened_names(tests), reason=reason)


def _error(verifier: Verifier, run: VerifierRun, fault: str, broken: SetupFailure | None) -> Grade:
    if broken is None:
        fix = "Run `replay tasks check` on the task."
    elif run.unanswered:
        fix = f"It needs an answer to {run.unanswered[0].words}."
    elif broken.needs_network and Network(downloads=True).rules_for_verifier(verifier.task) is None:
        fix = "It needs a network, but task.toml forbids it. Change that, and pass --downloads or --verifier-network."
    elif broken.needs_network and not verifier.has_network:
        fix = "It needs a network: pass --downloads or --verifier-network, or put its tools into the image."
    else:
        fix = "Put its tools into the image."
    return _failed(verifier, fault, fix)


def _failed(verifier: Verifier, fault: str, fix: str) -> Grade:
    return Grade(status="error", reason=f"The verifier {verifier.task.path}/tests/test.sh failed: {fault}. {fix}")
