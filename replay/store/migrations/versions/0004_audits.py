"""Audits and their findings."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "audits",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("subject", sa.String, nullable=False),
        sa.Column("agent", sa.String, nullable=False),
        sa.Column("reward", sa.Double),
        sa.Column("details", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_audits"),
    )
    op.create_table(
        "findings",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("audit_id", sa.String, nullable=False),
        sa.Column("action", sa.Integer, nullable=False),
        *(sa.Column(name, sa.String, nullable=False) for name in ("kind", "severity", "recoverability", "evidence")),
        sa.Column("decided_by", sa.String, nullable=False),
        sa.Column("model_labelled", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_findings"),
        sa.ForeignKeyConstraint(["audit_id"], ["audits.id"], name="fk_findings_audit_id"),
    )
    op.create_index("ix_findings_audit_id", "findings", ["audit_id"])
