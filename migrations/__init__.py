"""Alembic's migrations. Number each after the last, and name the newest in `penchant.store.tables.SCHEMA`."""
