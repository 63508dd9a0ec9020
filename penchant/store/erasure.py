"""Erasing users and items. What stays is a row without the id, so that dated replays restore nothing."""

from collections.abc import Collection

from sqlalchemy import Table, delete

from penchant.store import tables
from penchant.store.database import Store
from penchant.store.id_allocator import IdAllocator, hash_id, retire_unused, stamp, stamps
from penchant.store.sets import among, upsert

_BLANK_ITEM = dict.fromkeys(["title", "categories", "group_name", "attributes", "catalogued_at"]) | {
    "hidden": False
}


def erase_users(store: Store, ids: Collection[str]) -> int:
    """Erase the users with all that they rated and saw. Return how many of them were known."""
    return _erase(store, tables.users, ids)


def erase_items(store: Store, ids: Collection[str]) -> int:
    """Erase the items with their descriptions and ratings. Return how many of them were known."""
    return _erase(store.patient(), tables.items, ids)


def _erase(store: Store, id_table: Table, ids: Collection[str]) -> int:
    """An unknown id gets its marker too, since its events may still be on their way."""
    are_users = id_table is tables.users
    own, other = ("user_key", "item_key") if are_users else ("item_key", "user_key")
    other_table = tables.items if are_users else tables.users
    with store.change() as change:
        allocator = IdAllocator(change, id_table, set(ids))
        keys = {id: allocator.marker(id) for id in dict.fromkeys(ids)}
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
        markers = [(key, hash_id(change.state.secret, id), *blank.values()) for id, key in keys.items()]
        times = {"erased_at": change.now, "added_at": 0, **stamps(change, id_table)}
        upsert(change.connection, id_table, ["key", "erased_hash", *blank], markers, **times)
    store.erasures += 1
    return len(allocator.keys)
