"""Erasing users and items. What stays is a row without the id, so that dated replays restore nothing."""

from collections.abc import Collection

from sqlalchemy import Table, delete

from penchant.store import tables
from penchant.store.database import Store
from penchant.store.dialects import among, upsert
from penchant.store.id_allocator import IdAllocator, hash_id, retire_unused, stamp, stamps
from penchant.store.state import read_state

_BLANK_ITEM = dict.fromkeys(["title", "categories", "group_name", "attributes", "catalogued_at"]) | {
    "hidden": False
}
# Writers wait while a table is written anew, which for this many rows takes a few tenths of a second.
MOST_ROWS_REWRITTEN = 100_000


def erase_users(store: Store, ids: Collection[str]) -> int:
    """Erase the users with all that they rated and saw. Return how many of them were known."""
    return _erase(store, tables.users, ids)


def erase_items(store: Store, ids: Collection[str]) -> int:
    """Erase the items with their descriptions and ratings. Return how many of them were known."""
    return _erase(store.patient(), tables.items, ids)


def _erase(store: Store, id_table: Table, ids: Collection[str]) -> int:
    """An unknown id gets its tombstone too, since its events may still be on their way."""
    are_users = id_table is tables.users
    own, other = ("user_key", "item_key") if are_users else ("item_key", "user_key")
    other_table = tables.items if are_users else tables.users
    with store.change() as change:
        allocator = IdAllocator(change, id_table, set(ids))
        keys = {id: allocator.tombstone(id) for id in dict.fromkeys(ids)}
        allocator.save()
        affected: set[int] = set()
        for table in tables.ratings, tables.seen, tables.deletions:
            removal = delete(table).where(among(table.c[own], "keys")).returning(table.c[other])
            others = change.connection.scalars(removal, {"keys": keys.values()}).all()
            affected.update(() if table is tables.deletions else others)
        stamp(change, other_table, affected)
        retire_unused(change, other_table, affected)
        change.count_events(len(affected))
        blank = {"id": None, "dormant": False} | ({} if are_users else _BLANK_ITEM)
        tombstones = [(key, hash_id(change.state.secret, id), *blank.values()) for id, key in keys.items()]
        times = {"erased_at": change.now, "added_at": 0, **stamps(change, id_table)}
        upsert(change.connection, id_table, ["key", "erased_hash", *blank], tombstones, **times)
    store.erasures += 1
    return len(allocator.keys)


class Scrubber:
    """Clears SQLite's files of erased ids.

    A deletion overwrites a row, but only in the log at first. It also misses the copies that SQLite leaves in
    the unused part of a page when it moves rows to another, which is the case for about one id in fifty.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._erasures = store.erasures
        # An earlier process may have died just after an erasure.
        self._is_log_due = True

    @property
    def is_due(self) -> bool:
        return self._is_log_due or self._erasures != self._store.erasures

    def scrub(self) -> None:
        """Do what is due. That stays so while an older read needs the log."""
        if (erasures := self._store.erasures) != self._erasures:
            self._rewrite_ids()
            self._erasures = erasures
        self._is_log_due = not self._store.empty_log()

    def _rewrite_ids(self) -> None:
        with self._store.write() as connection:
            state = read_state(connection)
            for table, rows in (tables.users, state.user_count), (tables.items, state.item_count):
                if rows <= MOST_ROWS_REWRITTEN:
                    connection.exec_driver_sql(
                        f"CREATE TEMPORARY TABLE penchant_kept AS SELECT * FROM {table}"
                    )
                    connection.exec_driver_sql(f"DELETE FROM {table}")
                    connection.exec_driver_sql(f"INSERT INTO {table} SELECT * FROM penchant_kept")
                    connection.exec_driver_sql("DROP TABLE penchant_kept")
