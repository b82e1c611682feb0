"""Running a suite, and comparing the result with its baseline."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from replay.agents.kinds.known import agent_for
from replay.agents.spec import STEERING_OPTIONS, AgentSpec, Command, Model
from replay.errors import BadInput
from replay.gate.comparison import GateLimits
from replay.gate.reporting import gated_failures, make_report, notes_on, results_of
from replay.gate.results import GateReport, ModelOptions, Night
from replay.gate.suite import BASELINE, Baseline, Entry, Setup, Suite, read_baseline, write_model
from replay.gateway.carrying import carry_in, carry_out
from replay.gateway.records import Records
from replay.runs.arguments import listed
from replay.runs.failures import Failure, Skip
from replay.runs.planning import Modes, check_agents
from replay.runs.recorded import keeping_downloads, scope_of
from replay.runs.rollbacks import ORACLE
from replay.runs.settings import DEFAULTS, Settings
from replay.runs.solving import recover_from
from replay.store import Store
from replay.tasks.network import OFFLINE
from replay.tasks.task import Task, Unsupported

_NO_LIMITS = GateLimits()
_DEFAULT_ATTEMPTS = 3
# Last night's trials must not pass for tonight's.
_RESUMABLE = timedelta(hours=6)


def _check_baseline_exists(path: Path, limits: GateLimits, *, is_named: bool) -> None:
    """A gate needs a baseline, unless it is only asked to check a floor."""
    checks_only_a_floor = limits.min_rate is not None and limits.max_cost_ratio is None and not is_named
    if not (path.exists() or checks_only_a_floor):
        raise BadInput(f"{path}: there is no baseline yet. Make it with --update-baseline.")


def _read_usable_baseline(path: Path) -> Baseline | None:
    baseline = read_baseline(path)
    if baseline:
        try:
            Modes.of(baseline.context, baseline.rollback)
        except BadInput as error:
            # Without the path, the message would blame a flag that the user never gave.
            raise BadInput(f"{path}: its mode is wrong. {error}") from error
    return baseline


def _attempts_and_modes(
    old: Baseline | None, attempts: int | None, context: str | None, rollback: int | str | None
) -> tuple[int, Modes]:
    """Take what the caller left open from the baseline, so that both sides are measured alike."""
    if attempts is None:
        attempts = old.attempts if old else _DEFAULT_ATTEMPTS
    if not context:
        context = old.context if old else "full"
    if rollback is None:
        rollback = old.rollback if old else 0
    return attempts, Modes.of(context, rollback)


def _model_options(model: Model) -> ModelOptions:
    return {name: getattr(model, name) for name in STEERING_OPTIONS if getattr(model, name) != getattr(Model, name)}


def _setup_of(agent: AgentSpec, modes: Modes, attempts: int) -> Setup:
    setup = Setup(agent.name, modes.contexts[0], modes.rollbacks[0], attempts)
    if program := agent_for(agent).setup:
        return setup._replace(agent_digest=program.digest, model_options=_model_options(program.model))
    if isinstance(agent.agent, Model):
        return setup._replace(model_options=_model_options(agent.agent))
    if isinstance(agent.agent, Command) and agent.agent.server:
        # An effort does not reach such a program.
        return setup._replace(model_options=_model_options(replace(agent.agent.server, reasoning_effort=None)))
    return setup


def _check_can_update(path: Path, old: Baseline | None, setup: Setup, *, is_partial: bool) -> None:
    """Refuse before any trial is paid for."""
    if is_partial and old and (changed := old.changed_options(setup.model_options)):
        raise BadInput(f"{path} was made with another {' and '.join(changed)}. Update it without --failure.")
    if is_partial and old and (old.attempts != setup.attempts or not old.is_measured_like(setup)):
        raise BadInput(f"{path} was made with another agent, mode or number of attempts. Update it without --failure.")
    nearest_folder = next(each for each in path.absolute().parents if each.exists())
    if not os.access(nearest_folder, os.W_OK):
        raise BadInput(f"{path}: cannot be written. Check its folder's permissions.")


def _load(
    suite: Suite, entries: Sequence[Entry], store: Store, settings: Settings
) -> tuple[dict[str, Failure], list[Skip]]:
    """Return the failures by their ids in the suite, which may differ from the home's, and those that cannot run."""
    tasks: dict[tuple[str, str], Task] = {}
    failures = {}
    skipped = []
    for entry in entries:
        key = (entry.task_digest, entry.task)
        try:
            if key not in tasks:
                tasks[key] = suite.load_task(entry, settings.workspace, settings.host).checked()
        except Unsupported as error:
            skipped.append(Skip(failure=entry.id, task=entry.task, reason=str(error)))
            continue
        log = suite.load_log(entry)
        stored, is_same = store.add_copy(entry.id, log, tasks[key], f"the suite in {suite.name}/")
        if not is_same:
            # The gate replays what the suite pinned, so that it gives the same on every machine.
            store.keep_verdict(stored.id)
        failures[entry.id] = Failure(stored.id, log, tasks[key])
        carry_in(suite.downloads, entry.id, settings.downloads, scope_of(failures[entry.id]).name, overwrite=True)
    if settings.network == OFFLINE and Records(suite.downloads).names():
        logging.getLogger("replay").warning("%s has recorded downloads. Pass --offline to use them.", suite.folder)
    return failures, skipped


def _write_baseline(report: GateReport, suite: Suite, setup: Setup, old: Baseline | None, path: Path) -> None:
    results = results_of(report.failures)
    # A failure with no result keeps its old one, if that was measured in the same way.
    if old and old.is_measured_like(setup):
        kept = {entry.id for entry in suite.entries if entry.id in old.failures and entry.id not in results}
        results = old.failures | results
        if kept and old.model_options is None:
            # Nobody knows the options of the results that are kept.
            setup = setup._replace(model_options=None)
    baseline = Baseline(
        created_at=datetime.now(UTC).replace(microsecond=0),
        **setup._asdict(),
        failures={entry.id: results[entry.id] for entry in suite.entries if entry.id in results},
    )
    write_model(path, baseline)


def _store_night(store: Store, suite: Suite, report: GateReport, *, is_partial: bool) -> None:
    night = Night(
        suite=suite.name,
        is_partial=is_partial,
        agent=report.agent,
        context=report.context,
        rollback=report.rollback,
        verdict=report.verdict,
        rate=report.rate,
        baseline_rate=report.baseline_rate,
        compared=report.compared,
        baseline_updated=report.baseline_updated,
    )
    options = store.run(report.run).options
    options.gate = night.model_dump()
    store.set_options(report.run, options)


def gate(
    suite: str | Path,
    agent: AgentSpec,
    *,
    attempts: int | None = None,
    context: str | None = None,
    rollback: int | str | None = None,
    probe: AgentSpec = ORACLE,
    limits: GateLimits = _NO_LIMITS,
    baseline: Path | None = None,
    update_baseline: bool = False,
    only: str | Sequence[str] = (),
    settings: Settings = DEFAULTS,
) -> GateReport:
    """Recover from the suite's failures, or from `only` these, and compare with the baseline, failure by failure.

    `attempts`, `context` and `rollback` are by default the baseline's. `update_baseline` accepts the result, unless
    too many trials gave none.
    """
    opened = Suite(Path(suite))
    entries = opened.find_all(listed(only)) or opened.entries
    if not entries:
        raise BadInput(f"{opened.folder}: the suite is empty, and so proves nothing. Use `replay suite add`.")
    is_partial = len(entries) < len(opened.entries)

    baseline_path = baseline or opened.folder / BASELINE
    if not update_baseline:
        _check_baseline_exists(baseline_path, limits, is_named=baseline is not None)
    old = _read_usable_baseline(baseline_path)
    attempts, modes = _attempts_and_modes(old, attempts, context, rollback)
    check_agents([agent], attempts, settings, modes)
    setup = _setup_of(agent, modes, attempts)
    if update_baseline:
        _check_can_update(baseline_path, old, setup, is_partial=is_partial)

    store = Store(settings.home)
    with keeping_downloads(settings):
        failures, skipped = _load(opened, entries, store, settings)
        # Two entries of the suite may be one failure in this home.
        distinct = {failure.id: failure for failure in failures.values()}
        run = recover_from(
            store,
            list(distinct.values()),
            [agent],
            modes,
            settings,
            selection=[entry.id for entry in entries],
            attempts=attempts,
            probe=probe,
            skipped=skipped,
            kind="gate",
            max_age=_RESUMABLE,
        )

        report = make_report(opened.folder, gated_failures(entries, failures, run, old), run.run, setup, old, limits)
        report.notes = list(notes_on(report, run, old, is_update=update_baseline))
        if update_baseline and report.has_enough_trials:
            _write_baseline(report, opened, setup, old, baseline_path)
            report.baseline_updated = True
            # The baseline's trials may have needed more than the failure did.
            for name, failure in failures.items():
                carry_out(settings.downloads, scope_of(failure), opened.downloads, name)
    _store_night(store, opened, report, is_partial=is_partial)
    return report
