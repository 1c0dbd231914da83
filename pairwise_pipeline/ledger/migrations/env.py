"""Alembic's entry point. `Database` supplies the connection, inside its own transaction."""

from alembic import context

from pairwise_pipeline.ledger.schema import metadata

context.configure(context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
