"""Erasing users and items. What stays is a row without the id, so that dated replays restore nothing."""

from collections.abc import Collection

from sqlalchemy import Table, delete

from penchant.store import tables
from penchant.store.database import Store
from penchant.store.roster import Roster, hash_id, stamp
from penchant.store.sets import among, upsert

_BLANK_ITEM = {"title": None, "categories": None, "group_name": None, "attributes": None, "hidden": False}
_TIMES = tables.ratings.c.rated_at, tables.seen.c.seen_at, tables.deletions.c.deleted_at


def erase_users(store: Store, ids: Collection[str]) -> int:
    """Erase the users with all that they rated and saw. Return how many of them were known."""
    return _erase(store, tables.users, ids)


def erase_items(store: Store, ids: Collection[str]) -> int:
    """Erase the items with their descriptions and ratings. Return how many of them were known."""
    return _erase(store.patient(), tables.items, ids)


def _erase(store: Store, roster_table: Table, ids: Collection[str]) -> int:
    are_users = roster_table is tables.users
    own, other = ("user_key", "item_key") if are_users else ("item_key", "user_key")
    with store.change() as change:
        roster = Roster(change, roster_table, set(ids))
        if not roster.keys:
            return 0
        # A sender's clock may have dated an event in the future, and its replay must stay out too.
        erased_at = {key: max(change.now, roster.erased_at.get(id, 0)) for id, key in roster.keys.items()}
        affected: set[int] = set()
        for time in _TIMES:
            table = time.table
            removal = (
                delete(table).where(among(table.c[own], "keys")).returning(table.c[own], table.c[other], time)
            )
            for key, other_key, at in change.connection.execute(removal, {"keys": erased_at}):
                erased_at[key] = max(erased_at[key], at or 0)
                affected.add(other_key)
        stamp(change, tables.items if are_users else tables.users, affected)
        change.count_events(len(affected))
        blank: dict[str, object] = {"id": None, "added_at": 0, "revision": change.revision}
        if not are_users:
            blank |= _BLANK_ITEM | {"edit_revision": change.revision}
        markers = [
            (key, erased_at[key], hash_id(change.state.secret, id), *blank.values())
            for id, key in roster.keys.items()
        ]
        upsert(change.connection, roster_table, ["key", "erased_at", "erased_hash", *blank], markers)
        return len(markers)
