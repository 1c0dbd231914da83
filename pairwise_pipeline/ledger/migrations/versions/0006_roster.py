"""Record each sample's pupil, and the names that were taken out of its text."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("study", sa.Column("roster", sa.Text))
    op.add_column("study", sa.Column("notes", sa.JSON))
    op.add_column("samples", sa.Column("original", sa.Text))
    op.add_column("samples", sa.Column("names", sa.Integer, nullable=False, server_default="0"))
    op.add_column("samples", sa.Column("roster_row", sa.Integer))
    op.execute("UPDATE samples SET original = digest")
    # A study that has not started reads its samples again, and so sends no names.
    op.execute("UPDATE study SET source = NULL WHERE started_at IS NULL")
