"""Alembic's migrations. Number the next one 0002, and name it in `penchant.store.tables.SCHEMA`."""
