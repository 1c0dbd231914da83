"""Record which models have answered, and the surcharges that their answers carried."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("study", sa.Column("models", sa.JSON))
    op.add_column("requests", sa.Column("held_verdict", sa.Integer))
    op.add_column("batches", sa.Column("surcharge", sa.Text))
    # Every verdict that counted still does, even if two models gave them.
    counted = op.get_bind().exec_driver_sql(
        "SELECT a.model FROM answers a JOIN requests r ON r.key = a.request AND r.batch = a.batch "
        "WHERE r.state = 'answered' AND a.model <> '' GROUP BY a.model ORDER BY min(a.batch), a.model"
    )
    if models := list(counted.scalars()):
        op.execute(sa.table("study", sa.column("models", sa.JSON)).update().values(models=models))
    # Gemini's spending cap was taken for a full queue, which kept all later batches small.
    batches = sa.table("batches", sa.column("refusal"), sa.column("error_message", sa.Text))
    no_credit = sa.or_(*map(batches.c.error_message.contains, ("spending cap", "credits are depleted")))
    op.execute(batches.update().where(no_credit).values(refusal=None))
