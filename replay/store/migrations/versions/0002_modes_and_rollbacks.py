"""Context modes and rollbacks, and what resuming a run needs."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table, columns in {"runs": ["name", "plan"], "trials": ["context", "rollback", "slot"]}.items():
        for column in columns:
            op.add_column(table, sa.Column(column, sa.String))
    op.add_column("runs", sa.Column("finished", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("trials", sa.Column("rolled_back", sa.Integer))
    op.add_column("trials", sa.Column("replaced", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_index("ix_runs_name", "runs", ["name"], unique=True)
    op.create_index("ix_trials_slot", "trials", ["run_id", "slot"], unique=True)
    op.execute("UPDATE runs SET finished = 1")
    op.execute("""UPDATE trials SET context = 'full', "rollback" = '0' WHERE kind = 'recovery'""")
    op.execute("UPDATE trials SET rolled_back = 0 WHERE rollback_distance IS NOT NULL")
    op.create_table(
        "rollbacks",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("failure_id", sa.String, nullable=False),
        sa.Column("probe", sa.String, nullable=False),
        sa.Column("required_rollback", sa.Integer),
        sa.Column("culprit", sa.Integer),
        sa.Column("probes", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_rollbacks"),
        sa.ForeignKeyConstraint(["failure_id"], ["failures.id"], name="fk_rollbacks_failure_id"),
    )
    op.create_index("ix_rollbacks_failure_id", "rollbacks", ["failure_id"])
