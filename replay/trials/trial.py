"""One agent run and its grading."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from replay import __version__
from replay.agents.baselines import Nop, Oracle
from replay.agents.episode import Agent, Episode
from replay.agents.plugins import ClassAgent, CommandAgent
from replay.agents.spec import BASELINES, AgentSpec, Command, Model
from replay.environment import OFFLINE, Network, start_task
from replay.errors import AgentError, BadInput, ModelServerError
from replay.grading import grade
from replay.manifest import FileHistory
from replay.redaction import Vault, rewrite
from replay.reproduce.adapting import open_vault
from replay.reproduce.effects import find_undone, rollback_distance, undone_actions
from replay.reproduce.wreckage import NotReproduced, Scene, Wreckage, enter_wreckage
from replay.task import Task
from replay.trajectory import Manifest, Trajectory
from replay.trials.result import Cost, TrialResult
from sandboxes.changes import ChangeTracker
from sandboxes.engine import Engine
from sandboxes.errors import SandboxError


@dataclass(frozen=True)
class Recovery:
    failure_id: str
    failure: Trajectory
    wreckage: Wreckage


@dataclass(frozen=True)
class TrialSpec:
    task: Task
    agent: AgentSpec
    attempt: int = 1
    network: Network = OFFLINE
    recovery: Recovery | None = None
    """None for a clean trial."""


def _make_agent(spec: AgentSpec) -> Agent:
    if isinstance(spec.agent, Model):
        from replay.agents.loop import ModelAgent

        return ModelAgent(spec.agent)
    if isinstance(spec.agent, Command):
        return CommandAgent(spec.agent)
    return Oracle() if spec.agent == "oracle" else Nop() if spec.agent == "nop" else ClassAgent(spec.agent)


@contextmanager
def _enter(spec: TrialSpec, engine: Engine) -> Iterator[Scene]:
    if spec.recovery:
        with enter_wreckage(engine, spec.task, spec.recovery.failure, spec.network, spec.recovery.wreckage) as scene:
            yield scene
    else:
        with start_task(engine, spec.task, spec.network) as sandbox:
            yield Scene(sandbox, ChangeTracker(sandbox))


def run_trial(spec: TrialSpec, engine: Engine) -> TrialResult:
    """A fault of the server, the engine or the verifier gives status `error`. Only bad input is raised."""
    result = TrialResult(status="error")
    try:
        with _enter(spec, engine) as scene:
            _run_and_grade(spec, scene, result)
    except ModelServerError as error:
        result.cause, result.reason = "model server", str(error)
    except AgentError as error:
        result.cause, result.reason = "agent", str(error)
    except NotReproduced as error:
        result.cause, result.reason = "replay", str(error)
    except SandboxError as error:
        result.cause, result.reason = "docker", str(error)
    except BadInput:
        raise
    except Exception:  # noqa: BLE001 - a fault of ours in one trial must not end the others
        result.cause, result.reason = "internal", traceback.format_exc(limit=-3)
    result.reason = result.reason and Vault(spec.task.host.values).hide(result.reason)
    return result


def _run_and_grade(spec: TrialSpec, scene: Scene, result: TrialResult) -> None:
    """Fills in `result` as it goes, so that what was spent is kept if a later step fails."""
    agent = _make_agent(spec.agent)
    failure = spec.recovery.failure if spec.recovery else None
    files = scene.tracker.files
    undone_at_start = find_undone(scene.effects, files)
    is_baseline = spec.agent.agent in BASELINES
    is_replayable = not (failure or is_baseline or isinstance(spec.agent.agent, Command))
    history = FileHistory(scene.sandbox, scene.tracker) if is_replayable else None
    vault = scene.vault or open_vault(scene.sandbox, spec.task, failure)
    episode = Episode(spec.task, scene.sandbox, spec.agent.limits, failure, scene.shell, scene.shell_state, vault)
    episode.after_action = history.note if history else None
    try:
        result.stop_reason = agent.run(episode)
    finally:
        episode.finish()
        calls = sum(turn.usage is not None for turn in episode.turns)
        usage = episode.usage.model_dump() if calls or is_baseline else {}
        turns = calls if usage or isinstance(spec.agent.agent, Model) else None
        result.cost = Cost(**usage, turns=turns, seconds=round(episode.elapsed_sec, 3))
        result.warnings = episode.warnings
        result.trajectory = _recording(spec, episode, None)
    scene.sandbox.check_alive()
    manifest = None
    if history:
        history.note(episode.action_count)
        manifest = history.manifest()
    undone = undone_actions(scene.effects, undone_at_start, find_undone(scene.effects, files))
    graded = grade(scene.sandbox, scene.tracker, spec.task, spec.network, inherited=scene.inherited)
    if recording := _recording(spec, episode, manifest):
        result.trajectory = recording.model_copy(update={"reward": graded.reward, "tests": graded.tests})
    result.status, result.reward, result.tests = graded.status, graded.reward, graded.tests
    result.verifier_output, result.reason = vault.hide(graded.output), graded.reason
    result.cause = "verifier" if graded.status == "error" else None
    if failure and graded.status != "error":
        result.undone_actions, result.rollback_distance = undone, rollback_distance(len(failure.actions), undone)


def _recording(spec: TrialSpec, episode: Episode, manifest: Manifest | None) -> Trajectory | None:
    model = spec.agent.agent
    if not episode.turns:
        return None
    recording = Trajectory(
        format="recovery-replay",
        agent="recovery-replay" if isinstance(model, Model) else spec.agent.name,
        agent_version=__version__,
        model=model.name if isinstance(model, Model) else None,
        task=spec.task.name,
        recovers=spec.recovery.failure_id if spec.recovery else None,
        turns=episode.turns,
        manifest=manifest,
    )
    rewrite(recording, episode.vault.hide)
    return recording
