"""Giving keys to ids within a change."""

import hmac
from collections.abc import Collection, Iterable
from functools import cache
from itertools import count

from sqlalchemy import Select, Table, Update, bindparam, select, update

from penchant.store import tables
from penchant.store.database import Change, Store
from penchant.store.sets import among, fetch, gather, upsert


class Roster:
    """The users or the items that one change names. Call `save` before the change ends."""

    def __init__(self, change: Change, table: Table, ids: Collection[str]) -> None:
        self._change, self._table = change, table
        self._counter = "user_count" if table is tables.users else "item_count"
        self._first_new_key: int = getattr(change.state, self._counter)
        self._added: list[str] = []
        self._touched: set[int] = set()
        found = fetch(change.connection, _find(table), ids=ids)
        self.keys: dict[str, int] = {id: key for id, key, _ in found}
        # Whatever names one of these ids, and is dated at or before its time, is a replay and is ignored.
        self.erased_at: dict[str, int] = {id: time for id, _, time in found if time is not None}
        if len(self.keys) < len(ids) and change.connection.scalar(_any_marker(table)):
            hashes = {hash_id(change.state.secret, id): id for id in ids if id not in self.keys}
            # An id that was erased twice has two markers, and the later one counts.
            markers = sorted(fetch(change.connection, _find_markers(table), hashes=hashes))
            self.erased_at |= {hashes[hashed]: time for hashed, time in markers}

    def touch(self, id: str) -> int:
        """Return the id's key, which is a new one if it had none, and tell workers that it changed."""
        key = self.keys.get(id)
        if key is None:
            key = self.keys[id] = self._first_new_key + len(self._added)
            self._added.append(id)
        elif key < self._first_new_key:
            self._touched.add(key)
        return key

    def save(self) -> None:
        change = self._change
        stamp(change, self._table, self._touched)
        revisions = ["revision", "edit_revision"] if self._table is tables.items else ["revision"]
        stamps = dict.fromkeys(revisions, change.revision)
        rows = list(zip(count(self._first_new_key), self._added, map(self.erased_at.get, self._added)))
        upsert(
            change.connection, self._table, ["key", "id", "erased_at"], rows, added_at=change.now, **stamps
        )
        change.state = change.state._replace(**{self._counter: self._first_new_key + len(rows)})  # type: ignore[arg-type]


def stamp(change: Change, table: Table, keys: Iterable[int]) -> None:
    """Tell workers that something about these users or items changed."""
    if keys := list(keys):
        change.connection.execute(_stamp(table), {"keys": keys, "stamp": change.revision})


def user_ids(store: Store, first_key: int, size: int) -> list[tuple[int, str]]:
    """Return the keys and ids in a range of keys, in order and without erased users."""
    key, id = tables.users.c.key, tables.users.c.id
    query = select(gather(key, id)).where(key.between(first_key, first_key + size - 1), id.is_not(None))
    with store.connect() as connection:
        return sorted((key, id) for key, id in fetch(connection, query))


def hash_id(secret: str, id: str) -> str:
    return hmac.digest(secret.encode(), id.encode(), "sha256")[:16].hex()


@cache
def _find(table: Table) -> Select[str]:
    return select(gather(table.c.id, table.c.key, table.c.erased_at)).where(among(table.c.id, "ids"))


@cache
def _any_marker(table: Table) -> Select[str]:
    return (
        select(table.c.erased_hash).where(table.c.erased_hash.is_not(None)).order_by("erased_hash").limit(1)
    )


@cache
def _find_markers(table: Table) -> Select[str]:
    return select(gather(table.c.erased_hash, table.c.erased_at)).where(among(table.c.erased_hash, "hashes"))


@cache
def _stamp(table: Table) -> Update:
    return update(table).where(among(table.c.key, "keys")).values(revision=bindparam("stamp"))
