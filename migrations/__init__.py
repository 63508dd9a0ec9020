"""Alembic's revisions. They only go up: the way back is a backup.

After an edit to `penchant.store.tables`, `alembic revision --autogenerate -m "What changes"` writes the next
one. Name it in that module's SCHEMA.
"""
