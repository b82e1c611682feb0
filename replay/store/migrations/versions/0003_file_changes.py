"""What each action of a failure did to the files."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("failures", sa.Column("changes", sa.JSON))
