"""What a trial gives."""

from typing import Literal

from pydantic import BaseModel

from replay.trajectory import Trajectory, Usage


class Cost(Usage):
    """None is unknown."""

    turns: int | None = None
    seconds: float | None = None

    @property
    def tokens(self) -> int | None:
        return (
            None if self.input_tokens is None or self.output_tokens is None else self.input_tokens + self.output_tokens
        )


class TrialSummary(BaseModel):
    status: Literal["scored", "tampered", "error"]
    reward: float | None = None
    tests: dict[str, str] = {}
    verifier_output: str = ""
    cause: Literal["model server", "docker", "verifier", "replay", "agent", "internal"] | None = None
    reason: str | None = None
    """What the error or the tampering was."""
    stop_reason: str | None = None
    cost: Cost = Cost()
    rollback_distance: int | None = None
    rolled_back: int | None = None
    """How many of the failure's actions were missing from the container that was graded."""
    undone_actions: list[int] = []
    warnings: list[str] = []

    @property
    def failed(self) -> bool:
        """Success is a reward above zero. A trial without a reward has neither succeeded nor failed."""
        return self.reward is not None and self.reward <= 0


class TrialResult(TrialSummary):
    trajectory: Trajectory | None = None
