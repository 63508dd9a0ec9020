"""Giving keys to ids within a change.

A user or an item exists while it has a rating, a seen event or a catalogue entry, so that it does not matter
whether a deletion arrives before or after what it deletes. Otherwise its row is dormant: a hash stands for
the id, and the key keeps its deletions until the id returns.
"""

import hmac
from collections.abc import Collection, Iterable, Mapping
from functools import cache

from sqlalchemy import Select, Table, Update, bindparam, exists, select, update

from penchant.store import tables
from penchant.store.database import Change, Store
from penchant.store.dialects import among, fetch, gather, upsert


class IdAllocator:
    """The users or the items that one change names. Call `save` before the change ends."""

    def __init__(self, change: Change, table: Table, ids: Collection[str]) -> None:
        self._change, self._table = change, table
        self._counter = "user_count" if table is tables.users else "item_count"
        self._next_key: int = getattr(change.state, self._counter)
        self._added: dict[str, int] = {}
        self._reserved: dict[str, int] = {}
        self._touched: set[int] = set()
        found = fetch(change.connection, _find(table), ids=ids)
        # Those that exist.
        self.keys: dict[str, int] = {id: key for id, key, _ in found}
        # Whatever names one of these ids, and is dated at or before its time, is a replay and is ignored.
        self.erased_at: dict[str, int] = {id: time for id, _, time in found if time is not None}
        self._dormant: dict[str, int] = {}
        self._tombstones: dict[str, int] = {}
        if len(self.keys) < len(ids) and change.connection.scalar(_any_hash(table)):
            self._look_up_hashes({hash_id(change.state.secret, id): id for id in ids if id not in self.keys})

    def key(self, id: str) -> int | None:
        """Return the key that the id's deletions are stored under, whether or not it exists."""
        key = self.keys.get(id)
        return self._dormant.get(id) if key is None else key

    def reserve(self, id: str) -> int:
        """Return the id's key, which is a new and dormant one if it had none."""
        key = self.key(id)
        if key is None:
            key = self._dormant[id] = self._reserved[id] = self._new_key()
        return key

    def touch(self, id: str) -> int:
        """Return the id's key, make it exist, and tell workers that it changed."""
        key = self.keys.get(id)
        if key is None:
            key = self.keys[id] = self._added[id] = (
                self._dormant[id] if id in self._dormant else self._new_key()
            )
        elif id not in self._added:
            self._touched.add(key)
        return key

    def tombstone(self, id: str) -> int:
        """Return the key of the row that is to mark the id's erasure. The caller writes that row."""
        key = self.key(id)
        if key is not None:
            return key
        return self._tombstones[id] if id in self._tombstones else self._new_key()

    def save(self) -> None:
        change, table = self._change, self._table
        stamp(change, table, self._touched)
        names, constants = ["key", "id", "erased_at"], {"added_at": change.now, **stamps(change, table)}
        if self._dormant:
            woken = {id: key for id, key in self._added.items() if id in self._dormant}
            _set_dormant(
                change,
                table,
                {id: key for id, key in self._reserved.items() if id not in woken},
                self.erased_at,
            )
            names += ["erased_hash", "dormant"]
        rest = (None, False) if self._dormant else ()
        rows = [(key, id, self.erased_at.get(id), *rest) for id, key in self._added.items()]
        upsert(change.connection, table, names, rows, **constants)
        change.state = change.state._replace(**{self._counter: self._next_key})  # type: ignore[arg-type]

    def _new_key(self) -> int:
        self._next_key += 1
        return self._next_key - 1

    def _look_up_hashes(self, ids: Mapping[str, str]) -> None:
        # An id that came back after its erasure has several rows, and the last one counts.
        for key, hashed, erased_at, is_dormant in sorted(
            fetch(self._change.connection, _find_hashes(self._table), hashes=ids)
        ):
            (self._dormant if is_dormant else self._tombstones)[ids[hashed]] = key
            if erased_at is not None:
                self.erased_at[ids[hashed]] = erased_at


def stamp(change: Change, table: Table, keys: Iterable[int]) -> None:
    """Tell workers that something about these users or items changed."""
    if keys := list(keys):
        change.connection.execute(_stamp(table), {"keys": keys, "stamp": change.revision})


def stamps(change: Change, table: Table) -> dict[str, int]:
    """Return the columns by which workers learn that a row itself is new or edited."""
    return dict.fromkeys(
        ["revision", "edit_revision"] if table is tables.items else ["revision"], change.revision
    )


def retire_unused(change: Change, table: Table, keys: Collection[int]) -> None:
    """Make those of these users or items dormant that have lost all that they existed by."""
    if found := keys and fetch(change.connection, _unused(table), keys=keys):
        erased_at = {id: time for id, _, time in found}
        _set_dormant(change, table, {id: key for id, key, _ in found}, erased_at)


def user_ids(store: Store, first_key: int, size: int) -> list[tuple[int, str]]:
    """Return the keys and ids of the users that exist in a range of keys, in order."""
    key, id = tables.users.c.key, tables.users.c.id
    query = select(gather(key, id)).where(key.between(first_key, first_key + size - 1), id.is_not(None))
    with store.connect() as connection:
        return sorted((key, id) for key, id in fetch(connection, query))


def hash_id(secret: str, id: str) -> str:
    return hmac.digest(secret.encode(), id.encode(), "sha256")[:16].hex()


def _set_dormant(change: Change, table: Table, keys: Mapping[str, int], erased_at: Mapping[str, int]) -> None:
    rows = [
        (key, None, erased_at.get(id), hash_id(change.state.secret, id), True) for id, key in keys.items()
    ]
    names = "key", "id", "erased_at", "erased_hash", "dormant"
    upsert(change.connection, table, names, rows, added_at=0, **stamps(change, table))


@cache
def _find(table: Table) -> Select[str]:
    return _rows(table).where(among(table.c.id, "ids"))


@cache
def _unused(table: Table) -> Select[str]:
    side = "user_key" if table is tables.users else "item_key"
    lacks = [~exists().where(events.c[side] == table.c.key) for events in (tables.ratings, tables.seen)]
    if table is tables.items:
        lacks.append(table.c.catalogued_at.is_(None))
    return _rows(table).where(among(table.c.key, "keys"), table.c.id.is_not(None), *lacks)


def _rows(table: Table) -> Select[str]:
    return select(gather(table.c.id, table.c.key, table.c.erased_at))


@cache
def _any_hash(table: Table) -> Select[str]:
    return (
        select(table.c.erased_hash).where(table.c.erased_hash.is_not(None)).order_by("erased_hash").limit(1)
    )


@cache
def _find_hashes(table: Table) -> Select[str]:
    columns = table.c.key, table.c.erased_hash, table.c.erased_at, table.c.dormant
    return select(gather(*columns)).where(among(table.c.erased_hash, "hashes"))


@cache
def _stamp(table: Table) -> Update:
    return update(table).where(among(table.c.key, "keys")).values(revision=bindparam("stamp"))
