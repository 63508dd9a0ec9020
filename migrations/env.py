"""Runs migrations inside the transaction that `penchant.store.opening` holds."""

from alembic import context

from penchant.store import tables

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=tables.metadata,
    version_table=tables.SCHEMA_TABLE,
)
context.run_migrations()
