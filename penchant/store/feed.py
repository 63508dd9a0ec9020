"""What changed since a revision: how a worker keeps up with every other process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Table, bindparam, case, select

from penchant.arrays import Keys
from penchant.items import ItemColumns
from penchant.recommender.users import UserChanges
from penchant.store import commit_log, tables
from penchant.store.catalogue import ITEM_COLUMNS
from penchant.store.database import Store
from penchant.store.dialects import fetch, gather
from penchant.store.state import State, read_state

# A large change is read this many keys at a time, which bounds its memory and each pause of other threads.
_PAGE = 5_000
_POSITION = f"SELECT epoch, writer, revision FROM {tables.state.name}"
_USER = np.dtype([("key", np.int32), ("hash", np.int64), ("revision", np.int64), ("erased", np.bool_)])


@dataclass(frozen=True, slots=True)
class Changes:
    state: State
    from_scratch: bool  # this is everything, and what the caller knew before is void
    users: UserChanges
    items: list[ItemColumns]  # added, edited or erased: pages, in the order of their keys
    touched_items: Keys  # those, and the items that gained or lost a rating or a seen event


def _has_changed(store: Store, known: State) -> bool:
    """Ask in one row, past SQLAlchemy's statement machinery, since workers ask hundreds of times a second."""
    return store.fetch_one(_POSITION) != (known.epoch, known.writer, known.revision)


def everything(store: Store) -> Changes:
    changes = poll(store, None)
    assert changes
    return changes


def catalogue(store: Store) -> list[ItemColumns]:
    """Return the items of `everything`."""
    with store.patient().read() as connection:
        return _edited(connection, -1, read_state(connection))


def _edited(connection: Connection, since: int, state: State) -> list[ItemColumns]:
    return [ItemColumns.of(rows) for rows in _EDITED.pages(connection, since, state.item_count) if rows]


def poll(store: Store, known: State | None) -> Changes | None:
    """Return what changed after `known`, from one consistent view, or None if nothing did."""
    if known and not _has_changed(store, known):
        return None
    with store.read() as connection:
        state = read_state(connection)
        if known and not commit_log.continues(connection, state, known):
            known = None
        since = known.revision if known else -1
        user_pages = _USERS.pages(connection, since, state.user_count)
        users = np.fromiter(
            ((key, hash(id), revision, id is None) for rows in user_pages for key, id, revision in rows),
            _USER,
        )
        pages = _TOUCHED.pages(connection, since, state.item_count)
        touched = np.fromiter((key for rows in pages for (key,) in rows), np.int32)
        items = _edited(connection, since, state)
    user_changes = UserChanges(users["key"], users["hash"], users["revision"], users["erased"])
    return Changes(state, known is None, user_changes, items, touched)


class _Stamped:
    """Reads the rows stamped after a revision: a few through that index, and many by ranges of keys."""

    def __init__(self, table: Table, columns: Sequence[ColumnElement[Any]], stamp: str = "revision") -> None:
        key, revision = table.c.key, table.c.revision
        since, start = bindparam("since", type_=revision.type), bindparam("start", type_=key.type)
        first = select(*columns).where(revision > since, table.c[stamp] > since).order_by(revision)
        self._first = select(gather(*first.limit(_PAGE).subquery().c))
        # Adding zero keeps the planner off the index of revisions.
        in_range = key.between(start, start + _PAGE - 1), table.c[stamp] + 0 > since
        self._range = select(gather(*columns)).where(*in_range)

    def pages(self, connection: Connection, since: int, key_count: int) -> Iterator[list[list[Any]]]:
        if len(rows := fetch(connection, self._first, since=since)) < _PAGE:
            yield rows
        else:
            for start in range(0, key_count, _PAGE):
                yield fetch(connection, self._range, since=since, start=start)


_USERS = _Stamped(tables.users, [tables.users.c.key, tables.users.c.id, tables.users.c.revision])
_TOUCHED = _Stamped(tables.items, [tables.items.c.key])
_ERASED_HASH = case((~tables.items.c.dormant, tables.items.c.erased_hash))
_EDITED = _Stamped(tables.items, [*ITEM_COLUMNS, _ERASED_HASH], "edit_revision")
