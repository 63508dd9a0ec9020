"""The schema. Times are milliseconds since 1970 in UTC, and a revision is a value of the state's counter."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text, false, text

# The newest migration. A test holds this name, and these tables, to the migrations.
SCHEMA = "0002"
SCHEMA_TABLE = "penchant_schema"

metadata = MetaData()


def _key(name: str) -> Column[int]:
    return Column(name, Integer, primary_key=True, autoincrement=False)


def _count(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def _flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=false())


def _id_table(name: str, *more: Column[Any]) -> Table:
    """Make a table that gives keys to ids.

    Erasure blanks `id` and leaves `erased_hash`. Should the id return, it gets a new row and key, which
    inherits `erased_at`: whatever is dated at or before that time stays forgotten. A `dormant` row has the
    hash in place of its id too, but gets the id back.
    """
    erased = text("erased_hash IS NOT NULL")
    return Table(
        name,
        metadata,
        _key("key"),
        Column("id", Text().with_variant(Text(collation="C"), "postgresql")),
        Column("revision", BigInteger, nullable=False),
        Column("added_at", BigInteger, nullable=False),
        Column("erased_at", BigInteger),
        Column("erased_hash", Text),
        *more,
        _flag("dormant"),
        Index(f"{name}_by_id", "id", unique=True),
        Index(f"{name}_by_revision", "revision"),
        Index(f"{name}_by_hash", "erased_hash", sqlite_where=erased, postgresql_where=erased),
    )


def _pairs(name: str, *more: Column[Any] | Index) -> Table:
    return Table(name, metadata, _key("user_key"), _key("item_key"), *more, sqlite_with_rowid=False)


# One row, which is also the write lock. `state.State` explains the columns.
state = Table(
    "penchant_state",
    metadata,
    _key("id"),
    Column("epoch", Text, nullable=False),
    Column("secret", Text, nullable=False),
    _count("revision"),
    _count("event_count"),
    _count("user_count"),
    _count("item_count"),
    Column("scale_low", Double),
    Column("scale_high", Double),
    Column("active_version", Integer),
    _flag("pinned"),
    _count("training_request"),
    Column("writer", Text),
)

# `commit_log` explains the log.
commits = Table(
    "penchant_commits",
    metadata,
    Column("revision", BigInteger, primary_key=True, autoincrement=False),
    Column("writer", Text, nullable=False),
    Column("committed_at", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

users = _id_table("penchant_users")

# `revision` moves with anything that concerns the item, `edit_revision` only with the columns of this row.
items = _id_table(
    "penchant_items",
    _count("edit_revision"),
    Column("title", Text),
    Column("categories", Text),  # a JSON array
    Column("group_name", Text),
    _flag("hidden"),
    Column("attributes", Text),  # a JSON object
    Column("catalogued_at", BigInteger),  # `items.Item` explains it
)

# A rating without a time is older than any other. The index is in the order of an item's pages.
ratings = _pairs(
    "penchant_ratings",
    Column("rating", Double, nullable=False),
    Column("rated_at", BigInteger),
    Column("revision", BigInteger, nullable=False),
    Index("penchant_ratings_by_item", "item_key", text("coalesce(rated_at, 0)"), "user_key"),
)

# When a pair's rating was last deleted. The row may stay beside a newer rating.
deletions = _pairs(
    "penchant_deletions",
    Column("deleted_at", BigInteger, nullable=False),
    Index("penchant_deletions_by_item", "item_key"),
)

# A dismissal outranks plain events. The newest of those is in `plain_seen_at`, since it stands if a deletion
# takes back only the dismissal.
seen = _pairs(
    "penchant_seen",
    Column("seen_at", BigInteger),
    Column("revision", BigInteger, nullable=False),
    _flag("dismissed"),
    Column("plain_seen_at", BigInteger),
    Index("penchant_seen_by_item", "item_key", text("coalesce(seen_at, 0)"), "user_key"),
)

# `versions.Version` explains the columns.
versions = Table(
    "penchant_versions",
    metadata,
    _key("number"),
    Column("created_at", BigInteger, nullable=False),
    Column("path", Text, nullable=False),
    Column("checksum", Text, nullable=False),
    _count("size"),
    _count("revision"),
    _count("event_count"),
    _count("rating_count"),
    Column("seconds", Double, nullable=False),
    Column("record", Text, nullable=False),  # JSON
    Column("objection", Text, key="rejection_reason"),
    Column("damage", Text),
    _flag("pruned"),
    Column("missing_since", BigInteger),
)

# One row: the background trainer's lease, and what trainings did. `trainings.Activity` explains the columns.
trainer = Table(
    "penchant_trainer",
    metadata,
    _key("id"),
    Column("holder", Text),
    _count("held_until"),
    Column("stage", Text),
    Column("share_done", Double),
    _count("reported_at"),
    _count("trainings"),
    _count("failures"),
    Column("outcome", Text),
    Column("detail", Text),
    Column("finished_at", BigInteger),
    Column("seconds", Double),
)

api_keys = Table(
    "penchant_keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("right_name", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
)
