"""The commit log, dormant ids, lasting dismissals, which items have an entry, and seen events by time."""

import sqlalchemy as sa
from alembic import op

from penchant import times

revision = "0002"
down_revision = "0001"

_TIMES = {
    "penchant_ratings": ["rated_at"],
    "penchant_seen": ["seen_at"],
    "penchant_deletions": ["deleted_at"],
    "penchant_users": ["erased_at"],
    "penchant_items": ["erased_at", "added_at"],
}


def upgrade() -> None:
    op.add_column("penchant_state", sa.Column("writer", sa.Text))
    # Loading a dump of the first schema over a later one leaves this table behind.
    op.execute("DROP TABLE IF EXISTS penchant_commits")
    op.create_table(
        "penchant_commits",
        sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("writer", sa.Text, nullable=False),
        sa.Column("committed_at", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.add_column("penchant_versions", sa.Column("missing_since", sa.BigInteger))
    op.add_column("penchant_seen", sa.Column("plain_seen_at", sa.BigInteger))
    op.drop_index("penchant_seen_by_item")
    op.create_index(
        "penchant_seen_by_item", "penchant_seen", ["item_key", sa.text("coalesce(seen_at, 0)"), "user_key"]
    )
    op.add_column("penchant_items", sa.Column("catalogued_at", sa.BigInteger))
    for name in ("penchant_users", "penchant_items"):
        op.add_column(name, sa.Column("dormant", sa.Boolean, nullable=False, server_default=sa.false()))

    # A time in the future counts as its arrival, which was now at the latest.
    now = times.now()
    for name, columns in _TIMES.items():
        for column in columns:
            op.execute(f"UPDATE {name} SET {column} = {now} WHERE {column} > {now}")

    # An entry without fields shows only where no event could have made the row, or has touched it since.
    op.execute("""UPDATE penchant_items SET catalogued_at = added_at
        WHERE id IS NOT NULL AND (
            hidden OR coalesce(title, categories, group_name, attributes) IS NOT NULL
            OR revision = edit_revision
                AND NOT EXISTS (SELECT 1 FROM penchant_ratings WHERE item_key = key)
                AND NOT EXISTS (SELECT 1 FROM penchant_seen WHERE item_key = key))""")
