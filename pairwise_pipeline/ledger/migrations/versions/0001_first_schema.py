"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TOKENS = ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")


def _keys(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, primary_key=True, autoincrement=False) for name in names]


def _required(kind: Any, *names: str, default: str | None = None) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False, server_default=default) for name in names]


def _from_zero(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return _required(kind, *names, default="0")


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def upgrade() -> None:
    op.create_table(
        "answers",
        *_keys(sa.Integer, "batch", "request"),
        *_optional(sa.Text, "model", "content", "thoughts"),
        *_optional(sa.Double, "probability"),
        *_from_zero(sa.BigInteger, *_TOKENS),
        *_from_zero(sa.Double, "cost_usd"),
    )
    op.create_table(
        "batches",
        *_keys(sa.Integer, "key"),
        *_required(sa.Text, "token", "phase", "route"),
        *_optional(sa.Integer, "retry_of"),
        *_from_zero(sa.Integer, "round"),
        *_required(sa.Text, "model", "judge"),
        *_optional(sa.BigInteger, "output_cap"),
        *_optional(sa.JSON, "own_prices"),
        *_from_zero(sa.Boolean, "simulated"),
        *_from_zero(sa.BigInteger, "requests", "first_request", "last_request"),
        *_from_zero(sa.BigInteger, "prompt_size", "file_size", "queued_tokens", "queued_before"),
        *_from_zero(sa.Double, "reserved_usd"),
        *_optional(sa.Text, "batch_id", "status", "error_code", "error_message"),
        *_optional(sa.Text, "input_file_id", "output_file_id", "error_file_id"),
        *_from_zero(sa.BigInteger, "completed"),
        *_optional(sa.Double, "created_at", "unsure_since", "polled_at", "expires_at", "ended_at"),
        *_optional(sa.Text, "refusal", "problem"),
        *_from_zero(sa.Boolean, "cancel_wanted", "cleaned"),
        *_from_zero(sa.BigInteger, "settled", "answered", "expired", "unusable", "rejected"),
        *_from_zero(sa.BigInteger, "metered", "metered_size", "output_p90", *_TOKENS),
        *_from_zero(sa.Double, "cost_usd"),
    )
    op.create_table(
        "outputs",
        *_keys(sa.Text, "name"),
        *_required(sa.Text, "edition"),
        *_from_zero(sa.Double, "written_at"),
        *_optional(sa.JSON, "summary"),
    )
    op.create_table(
        "requests",
        *_keys(sa.Integer, "key"),
        *_required(sa.Text, "custom_id"),
        *_required(sa.Integer, "first", "second"),
        *_from_zero(sa.Integer, "round"),
        *_from_zero(sa.BigInteger, "size"),
        *_required(sa.Text, "state", default="waiting"),
        *_from_zero(sa.Boolean, "stale", "live"),
        *_optional(sa.Integer, "batch", "failed_in"),
        *_from_zero(sa.Integer, "attempts", "forgiven", "unusable"),
        *_optional(sa.Integer, "verdict"),
        *_optional(sa.Text, "reason", "message"),
    )
    op.create_index("requests_by_state", "requests", ["state", "key"])
    op.create_index(
        "stale_requests",
        "requests",
        ["state"],
        sqlite_where=sa.text("stale = 1"),
        postgresql_where=sa.text("stale"),
    )
    op.create_table(
        "rounds",
        *_keys(sa.Integer, "round"),
        *_from_zero(sa.BigInteger, "judgments"),
        *_optional(sa.Double, "reliability"),
    )
    op.create_table(
        "samples",
        *_keys(sa.Integer, "key"),
        *_required(sa.Text, "id", "digest"),
        *_from_zero(sa.Boolean, "current"),
        *_from_zero(sa.BigInteger, "size", "length"),
        *_from_zero(sa.Boolean, "holds_verdict"),
        *_optional(sa.Double, "reference"),
        *_optional(sa.Text, "others"),
    )
    op.create_table(
        "study",
        *_keys(sa.Integer, "key"),
        *_optional(sa.Double, "started_at"),
        *_optional(sa.Text, "hold", "hold_message"),
        *_optional(sa.JSON, "judge", "design"),
        *_optional(sa.Text, "source"),
        *_from_zero(sa.BigInteger, "samples"),
        *_optional(sa.JSON, "other_columns"),
        *_optional(sa.Text, "reference_column"),
        *_from_zero(sa.Double, "mean_prompt_size"),
        *_from_zero(sa.BigInteger, "unpaired", "rounds_left", "spared"),
    )
    op.create_table("texts", *_keys(sa.Integer, "key"), *_required(sa.LargeBinary, "escaped"))
    op.create_table(
        "troubles",
        *_keys(sa.Text, "activity"),
        *_required(sa.Text, "message"),
        *_from_zero(sa.Boolean, "needs_person"),
        *_from_zero(sa.BigInteger, "strikes"),
        *_from_zero(sa.Double, "since", "last_at"),
    )
    op.execute("INSERT INTO study (key) VALUES (1)")
