"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "penchant_state",
        _key("id"),
        _required("epoch", sa.Text),
        _required("secret", sa.Text),
        *map(_count, ["revision", "event_count", "user_count", "item_count"]),
        sa.Column("scale_low", sa.Double),
        sa.Column("scale_high", sa.Double),
        sa.Column("active_version", sa.Integer),
        _flag("pinned"),
        _count("training_request"),
    )
    _create_roster("penchant_users")
    _create_roster(
        "penchant_items",
        _count("edit_revision"),
        *(sa.Column(name, sa.Text) for name in ["title", "categories", "group_name"]),
        _flag("hidden"),
        sa.Column("attributes", sa.Text),
    )
    _create_pairs(
        "penchant_ratings",
        _required("rating", sa.Double),
        sa.Column("rated_at", sa.BigInteger),
        _required("revision", sa.BigInteger),
    )
    op.create_index(
        "penchant_ratings_by_item",
        "penchant_ratings",
        ["item_key", sa.text("coalesce(rated_at, 0)"), "user_key"],
    )
    _create_pairs("penchant_deletions", _required("deleted_at", sa.BigInteger))
    _create_pairs(
        "penchant_seen",
        sa.Column("seen_at", sa.BigInteger),
        _required("revision", sa.BigInteger),
        _flag("dismissed"),
    )
    for name in ("penchant_deletions", "penchant_seen"):
        op.create_index(f"{name}_by_item", name, ["item_key"])
    op.create_table(
        "penchant_versions",
        _key("number"),
        _required("created_at", sa.BigInteger),
        _required("path", sa.Text),
        _required("checksum", sa.Text),
        *map(_count, ["size", "revision", "event_count", "rating_count"]),
        _required("seconds", sa.Double),
        _required("record", sa.Text),
        sa.Column("objection", sa.Text),
        sa.Column("damage", sa.Text),
        _flag("pruned"),
    )
    op.create_table(
        "penchant_trainer",
        _key("id"),
        sa.Column("holder", sa.Text),
        _count("held_until"),
        sa.Column("stage", sa.Text),
        sa.Column("share_done", sa.Double),
        *map(_count, ["reported_at", "trainings", "failures"]),
        sa.Column("outcome", sa.Text),
        sa.Column("detail", sa.Text),
        sa.Column("finished_at", sa.BigInteger),
        sa.Column("seconds", sa.Double),
    )
    op.create_table(
        "penchant_keys",
        sa.Column("name", sa.Text, primary_key=True),
        _required("digest", sa.Text),
        _required("right_name", sa.Text),
        _required("created_at", sa.BigInteger),
    )


def _create_roster(name: str, *more: sa.Column[Any]) -> None:
    op.create_table(
        name,
        _key("key"),
        sa.Column("id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql")),
        _required("revision", sa.BigInteger),
        _required("added_at", sa.BigInteger),
        sa.Column("erased_at", sa.BigInteger),
        sa.Column("erased_hash", sa.Text),
        *more,
    )
    op.create_index(f"{name}_by_id", name, ["id"], unique=True)
    op.create_index(f"{name}_by_revision", name, ["revision"])
    erased = sa.text("erased_hash IS NOT NULL")
    op.create_index(f"{name}_by_hash", name, ["erased_hash"], sqlite_where=erased, postgresql_where=erased)


def _create_pairs(name: str, *more: sa.Column[Any]) -> None:
    op.create_table(name, _key("user_key"), _key("item_key"), *more, sqlite_with_rowid=False)


def _key(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, primary_key=True, autoincrement=False)


def _required(name: str, kind: type[sa.types.TypeEngine[Any]]) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default="0")


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())
