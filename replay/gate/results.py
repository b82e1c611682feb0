"""The results of a gate, as the API and `--json` give them."""

from pathlib import Path

from pydantic import BaseModel

from replay.gate.comparison import Judgement, Result, Verdict

ModelOptions = dict[str, str | int | float]
"""The options that steer a model, by their names. Those at their defaults are left out."""


class GatedFailure(BaseModel):
    failure: str
    """The failure's id in the suite."""
    task: str
    baseline: Result | None
    result: Result | None
    errors: int = 0
    tampered: int = 0
    problem: str | None = None
    """Why the failure, or one of its trials, gave no result."""
    failed_tests: list[str] = []
    trials: list[str] = []

    @property
    def dropped(self) -> bool:
        """Whether its rate is below the baseline's."""
        if self.baseline is None or self.result is None:
            return False
        return self.result.tally.rate < self.baseline.tally.rate


class GateReport(Judgement):
    suite: Path
    run: str
    agent: str
    context: str
    rollback: str
    attempts: int
    agent_digest: str | None = None
    model_options: ModelOptions | None = None
    failures: list[GatedFailure]
    regressed: list[str] = []
    """The failures whose rate dropped, if the verdict is `regressed`."""
    baseline_updated: bool = False
    notes: list[str] = []


class Night(BaseModel):
    """What a gate's run keeps of its result, for the trend."""

    suite: str
    is_partial: bool
    """Only some of the suite's failures were asked for."""
    agent: str
    context: str
    rollback: str
    verdict: Verdict
    rate: float | None
    baseline_rate: float | None
    compared: int
    baseline_updated: bool
