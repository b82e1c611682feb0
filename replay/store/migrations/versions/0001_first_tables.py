"""Runs, failures and trials."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _table(name: str, required: dict[str, Any], optional: dict[str, Any], *constraints: sa.Constraint) -> None:
    required = {"id": sa.String, "created_at": sa.DateTime} | required
    op.create_table(
        name,
        *(sa.Column(column, kind, nullable=column in optional) for column, kind in (required | optional).items()),
        sa.PrimaryKeyConstraint("id", name=f"pk_{name}"),
        *constraints,
    )


def upgrade() -> None:
    _table("runs", {"kind": sa.String, "options": sa.JSON}, {})
    _table(
        "failures",
        dict.fromkeys(["task", "task_path", "task_digest", "trajectory_id", "agent", "origin"], sa.String)
        | {"actions": sa.Integer, "differences": sa.JSON},
        {"fidelity": sa.String, "first_divergence": sa.Integer, "wreckage_reward": sa.Double, "exclusion": sa.String},
    )
    _table(
        "trials",
        dict.fromkeys(["run_id", "kind", "task", "task_digest", "agent", "status", "verifier_output"], sa.String)
        | dict.fromkeys(["tests", "undone_actions", "warnings"], sa.JSON)
        | {"attempt": sa.Integer},
        dict.fromkeys(["failure_id", "cause", "reason", "stop_reason", "trajectory_id"], sa.String)
        | dict.fromkeys(["input_tokens", "cached_tokens", "output_tokens", "turns", "rollback_distance"], sa.Integer)
        | dict.fromkeys(["reward", "usd", "seconds"], sa.Double),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_trials_run_id"),
        sa.ForeignKeyConstraint(["failure_id"], ["failures.id"], name="fk_trials_failure_id"),
        sa.CheckConstraint("(status = 'scored') = (reward IS NOT NULL)", name=op.f("ck_trials_reward_only_if_scored")),
    )
    for column in ("run_id", "failure_id", "task_digest"):
        op.create_index(f"ix_trials_{column}", "trials", [column])
