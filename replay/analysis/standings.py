"""What a ranking gives."""

from typing import NamedTuple

from pydantic import BaseModel


class Tally(NamedTuple):
    successes: int
    trials: int

    @property
    def rate(self) -> float:
        return self.successes / self.trials


class Estimate(BaseModel):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class Score(BaseModel):
    """One agent's trials of one kind. None is unknown."""

    rank: int = 1
    """Agents that the data cannot separate share it."""
    tied: bool = False
    beats: list[str] = []
    """The agents that it is significantly better than."""
    rate: Estimate
    successes: int
    trials: int
    pass_at_k: float | None
    pass_all_k: float | None
    usd_per_success: float | None
    tokens_per_success: float | None
    rollback_distance: float | None
    errors: int
    tampered: int
    usd_per_trial: float | None = None
    tokens_per_trial: float | None = None


class Standing(BaseModel):
    agent: str
    clean: Score | None
    recovery: Score
    drop: Estimate | None
    """The clean rate less the recovery rate."""


class Omission(BaseModel):
    agent: str
    reason: str
    errors: int
    tampered: int


class Ranking(BaseModel):
    context: str
    rollback: str
    tasks: int = 0
    failures: int = 0
    k: int = 1
    kendall_tau: Estimate | None = None
    standings: list[Standing] = []
    unranked: list[Omission] = []
    unshared_failures: int = 0
    """Left out, because a ranked agent has no scored recovery from them, or no clean trial on their task."""


class Unreproduced(BaseModel):
    failure: str
    task: str | None
    reason: str


class RankReport(BaseModel):
    rankings: list[Ranking]
    unreproduced: list[Unreproduced] = []
    """Failures that are in no rate."""
    notes: list[str] = []
