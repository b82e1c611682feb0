"""Runs the trials that a run still lacks, and stores each as it ends."""

import logging
from collections.abc import Sequence

from pydantic import BaseModel

from replay.agents.kinds.known import agent_for
from replay.agents.spec import AgentSpec
from replay.errors import ReplayError
from replay.runs.budget import Budget
from replay.runs.failures import Skip
from replay.runs.replaying import Reproduction
from replay.runs.settings import Settings, run_jobs
from replay.runs.setup_names import choose_name
from replay.store import Store, TrialRecord
from replay.store.rescue import Rescue
from replay.store.run_options import LeftOut, StoredAgent
from replay.trials.executors import Executor
from replay.trials.jobs import TrialJob
from replay.trials.result import Cost, TrialResult
from replay.trials.spec import TrialSpec, storable

log = logging.getLogger("replay")


class RunReport(BaseModel):
    run: str
    trials: list[TrialRecord]
    skipped: list[Skip] = []
    failures: list[Reproduction] = []
    """A run of recoveries has the verdict on each failure's replay here."""
    resumed: int = 0
    """An earlier command had stored this many of the trials."""
    not_run: int = 0
    stopped: str | None = None
    """This says why the budget kept the other trials from starting."""


class Run:
    """A run that this process holds. `resuming.open_run` makes one."""

    def __init__(self, store: Store, run_id: str, settings: Settings, budget: Budget) -> None:
        self.id = run_id
        self.budget = budget
        self.is_complete = False
        self._store = store
        self._settings = settings
        self._options = store.run(run_id).options
        self._rescue = Rescue(run_id)
        self._trials_by_slot = self._stored_trials()
        self._shown_warnings: set[str] = set()
        self._setup_names: dict[AgentSpec, str] = {}
        self._charge_earlier_commands()

    def execute(
        self, executor: Executor, specs: Sequence[TrialSpec], skipped: Sequence[Skip] = (), unplanned: int = 0
    ) -> RunReport:
        """Run those of the trials that are not stored yet. The budget kept `unplanned` more from being listed."""
        self._note_options(specs, skipped)
        self._store.set_finished(self.id, False)

        slots = [spec.slot for spec in specs]
        if self._trials_by_slot or self._rescue.folder.exists():
            for spec in specs:
                self._take_up(spec)
        missing = [spec for spec, slot in zip(specs, slots, strict=True) if slot not in self._trials_by_slot]
        resumed = len(specs) - len(missing)
        if resumed:
            log.info("Going on with run %s: %d of %d trials are stored already.", self.id, resumed, len(specs))

        self._run_trials(executor, missing)

        trials = [self._trials_by_slot[slot] for slot in slots if slot in self._trials_by_slot]
        not_run = unplanned + len(specs) - len(trials)
        self.is_complete = not_run == 0
        report = RunReport(run=self.id, trials=trials, skipped=list(skipped), resumed=resumed, not_run=not_run)
        if not self.is_complete:
            report.stopped = self.budget.stop_reason
        return report

    def charge_probes(self, costs: Sequence[Cost]) -> None:
        """Count a rollback search against the budget, for this command and for any that goes on with the run."""
        for cost in costs:
            self.budget.add(cost.usd, cost.turns or 0)
        self._options.probe_usd += sum(cost.usd for cost in costs if cost.usd)
        self._store.set_options(self.id, self._options)

    def _stored_trials(self) -> dict[str, TrialRecord]:
        slot_of = dict(self._store.trial_columns(["id", "slot"], [self.id]))
        trials = self._store.trials(run_id=self.id)
        if self._settings.run.retry_errors:
            trials = [trial for trial in trials if trial.status != "error"]
        return {slot_of[trial.id]: trial for trial in trials}

    def _charge_earlier_commands(self) -> None:
        self.budget.add(self._options.probe_usd, turns=0)
        for usd, turns, status in self._store.trial_columns(["usd", "turns", "status"], [self.id], with_replaced=True):
            self._charge(usd, turns, status)

    def _charge(self, usd: float | None, turns: int | None, status: str) -> None:
        if status == "error" and turns is None:
            # The agent never began, so nothing was paid.
            turns = 0
        self.budget.add(usd, turns)

    def _note_options(self, specs: Sequence[TrialSpec], skipped: Sequence[Skip]) -> None:
        # Earlier commands may have added other agents to a named run.
        self._options.agents = list(self._options.agents)
        for agent in dict.fromkeys(spec.agent for spec in specs):
            stored = StoredAgent.model_validate(storable(agent))
            if setup := agent_for(agent).setup:
                self._setup_names[agent] = self._name_setup(setup.name, stored)
            if stored not in self._options.agents:
                self._options.agents.append(stored)
        self._options.network = self._settings.network.storable()
        self._options.left_out = [LeftOut.model_validate(skip, from_attributes=True) for skip in skipped]
        self._store.set_options(self.id, self._options)

    def _name_setup(self, own_name: str, setup: StoredAgent) -> str:
        """Return the name for the set-up's trials. One that has changed gets another, and so is ranked apart."""
        name, digest = choose_name(setup, [*(run.options for run in self._store.runs()), self._options])
        if name != own_name:
            log.info("%s has changed since its first trials here. The new ones rank as %s.", own_name, name)
        self._options.setups = self._options.setups | {name: digest}
        return name

    def _take_up(self, spec: TrialSpec) -> None:
        """Look for the trial among the stored results and the rescued ones, under each spelling of its slot."""
        if spec.slot in self._trials_by_slot:
            return
        for slot in spec.key.all_ids():
            if slot in self._trials_by_slot:
                self._trials_by_slot[spec.slot] = self._trials_by_slot[slot]
                return
            rescued = self._rescue.get(slot)
            if rescued:
                self._keep(spec, rescued)
                self._rescue.drop(slot)
                return

    def _run_trials(self, executor: Executor, specs: Sequence[TrialSpec]) -> None:
        """Run and store the trials. If the home takes no more, those under way finish, and are set aside."""
        store_errors: list[ReplayError] = []
        rescued = 0

        def keep(index: int, result: TrialResult) -> None:
            nonlocal rescued
            try:
                self._keep(specs[index], result)
            except ReplayError as error:
                store_errors.append(error)
                if self._rescue.put(specs[index].slot, result):
                    rescued += 1

        def may_start() -> bool:
            return self.budget.allows_more() and not store_errors

        run_jobs(self._settings, executor, "Trials", [TrialJob(spec) for spec in specs], keep, may_start)
        if store_errors:
            raise ReplayError(
                f"{store_errors[0]} Of {len(store_errors)} results that it could not take, {rescued} are kept in "
                f"{self._rescue.folder}. The same command stores them, and goes on."
            )

    def _keep(self, spec: TrialSpec, result: TrialResult) -> None:
        name = self._setup_names.get(spec.agent)
        self._trials_by_slot[spec.slot] = self._store.add_trial(self.id, spec, result, name)
        self._charge(result.cost.usd, result.cost.turns, result.status)
        for warning in sorted(result.warnings):
            self._warn_once(f"{spec.agent.name}: {warning}")

    def _warn_once(self, warning: str) -> None:
        if warning not in self._shown_warnings:
            self._shown_warnings.add(warning)
            log.warning("%s", warning)
