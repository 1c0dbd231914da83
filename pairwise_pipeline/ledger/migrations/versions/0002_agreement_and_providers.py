"""Record agreement and the judge's confidence, and describe batches in no one provider's terms."""

import json
from hashlib import sha256
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_STATES = {
    "validating": "pending",
    "cancelling": "cancelling",
    "completed": "completed",
    "interrupted": "completed",
    "lost": "failed",
    "expired": "expired",
    "cancelled": "cancelled",
    "failed": "failed",
}


def _add(table: str, default: str | None = None, **columns: Any) -> None:
    for name, kind in columns.items():
        op.add_column(table, sa.Column(name, kind, nullable=default is None, server_default=default))


def upgrade() -> None:
    _add("study", folder=sa.Text, folder_number=sa.Text, settings=sa.JSON, template=sa.Text, judge_id=sa.Text)
    _add("study", "0", logprobs_refused=sa.Boolean, round_size=sa.BigInteger)
    _add("study", grades=sa.JSON, anchor=sa.JSON, left_out=sa.JSON)
    op.create_table(
        "old_samples",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("score", sa.Double, nullable=False),
        sa.Column("se", sa.Double, nullable=False),
        sa.Column("student", sa.Text),
        sa.Column("key", sa.Integer),
    )
    _add("requests", former_id=sa.Text, outcome=sa.Text)
    _add("answers", log_odds=sa.Double, margin=sa.Integer)
    _add("batches", handle=sa.JSON, results=sa.JSON, state=sa.Text, token_allowance=sa.BigInteger)
    _add("batches", "0", dearest_usd=sa.Double, with_confidence=sa.BigInteger)
    _add("batches", "16", calls_at_once=sa.BigInteger)
    _add("batches", "1", markup=sa.Double)
    _add("batches", "openai", price_list=sa.Text)
    _add("study", roles=sa.JSON)
    _add("samples", context=sa.Text, group_name=sa.Text)
    _add("samples", "0", context_size=sa.BigInteger)
    op.create_table(
        "contexts",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("escaped", sa.LargeBinary, nullable=False),
    )
    _add("rounds", design=sa.JSON)
    _add("troubles", "", advice=sa.Text)
    _add("troubles", "0", wait=sa.Double)
    op.execute("ALTER TABLE requests RENAME COLUMN forgiven TO earlier_attempts")
    op.execute("ALTER TABLE batches RENAME COLUMN metered TO with_usage")
    op.execute("ALTER TABLE batches RENAME COLUMN metered_size TO with_usage_size")
    op.execute("UPDATE requests SET former_id = custom_id")
    op.execute("ALTER TABLE samples RENAME COLUMN holds_verdict TO addresses_judge")
    op.execute("UPDATE batches SET dearest_usd = reserved_usd / requests")
    # The result files gain columns, so they are all written again.
    op.execute("DELETE FROM outputs")
    _name_the_judge()
    _describe_batches()
    with op.batch_alter_table("batches") as table:
        for name in ("input_file_id", "output_file_id", "error_file_id"):
            table.drop_column(name)
        table.alter_column("created_at", existing_type=sa.Double, nullable=False)
    with op.batch_alter_table("outputs") as table:
        table.alter_column("summary", existing_type=sa.JSON, nullable=False)


def _name_the_judge() -> None:
    study = sa.table("study", sa.column("judge", sa.JSON), sa.column("judge_id"))
    if judge := op.get_bind().execute(sa.select(study.c.judge)).scalar():
        # The digest that the batches already carry.
        name = sha256(json.dumps([judge], sort_keys=True).encode()).hexdigest()[:32]
        op.execute(study.update().values(judge_id=name))
    # A launch that was refused, for its budget or its key, is no agreement to spend later.
    op.execute(
        "UPDATE study SET started_at = NULL WHERE NOT EXISTS (SELECT 1 FROM batches WHERE round > 0 AND "
        "(input_file_id IS NOT NULL OR with_usage > 0 OR phase NOT IN ('ingested', 'abandoned')))"
    )


def _describe_batches() -> None:
    plain: Any = map(
        sa.column, ("key", "status", "state", "input_file_id", "output_file_id", "error_file_id")
    )
    batches = sa.table(
        "batches", *plain, sa.column("handle", sa.JSON(none_as_null=True)), sa.column("results", sa.JSON)
    )
    connection = op.get_bind()
    for batch in connection.execute(sa.select(batches)).all():
        files = {"output": batch.output_file_id, "errors": batch.error_file_id}
        values = {
            "handle": {"file_id": batch.input_file_id} if batch.input_file_id else None,
            "results": {name: file_id for name, file_id in files.items() if file_id},
            "state": batch.status and _STATES.get(batch.status, "running"),
        }
        connection.execute(batches.update().where(batches.c.key == batch.key).values(values))
