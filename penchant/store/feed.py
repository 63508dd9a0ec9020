"""What changed since a revision: how a worker keeps up with every other process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Select, Table, bindparam, select

from penchant.arrays import Keys
from penchant.items import Item
from penchant.store import tables
from penchant.store.catalogue import ITEM_COLUMNS, to_item
from penchant.store.database import Store
from penchant.store.directory import UserChanges
from penchant.store.sets import fetch, gather
from penchant.store.state import State, read_state

# A large change is read this many keys at a time, which bounds its memory and each pause of other threads.
_PAGE = 20_000


@dataclass(frozen=True, slots=True)
class Changes:
    state: State
    from_scratch: bool  # this is everything, and what the caller knew before is void
    users: UserChanges
    items: list[Item]  # added, edited or erased, in the order of their keys
    touched_items: Keys  # those, and the items that gained or lost a rating or a seen event


def has_changed(store: Store, known: State) -> bool:
    """Ask in one row, past SQLAlchemy's statement machinery, since workers ask hundreds of times a second."""
    return store.fetch_one(f"SELECT revision, epoch FROM {tables.state.name}") != (
        known.revision,
        known.epoch,
    )


def poll(store: Store, known: State | None) -> Changes | None:
    """Return what changed after `known`, from one consistent view, or None if nothing did."""
    if known and not has_changed(store, known):
        return None
    with store.read() as connection:
        state = read_state(connection)
        if known and (known.epoch != state.epoch or known.revision > state.revision):
            known = None
        since = known.revision if known else -1
        is_small = known and _growth(known, state) < _PAGE

        def pages(query: _Stamped, count: int) -> Iterator[list[list[Any]]]:
            if is_small:
                yield fetch(connection, query.whole, since=since)
            else:
                for start in range(0, count + 1, _PAGE):
                    yield fetch(connection, query.page, since=since, start=start)

        users = np.concatenate([_to_columns(rows) for rows in pages(_USERS, state.user_count)], axis=1)
        touched = [row[0] for rows in pages(_TOUCHED, state.item_count) for row in rows]
        items = [to_item(row) for rows in pages(_EDITED, state.item_count) for row in rows]
    user_changes = UserChanges(users[0].astype(np.int32), users[1], users[2], users[3].astype(bool))
    return Changes(state, known is None, user_changes, sorted(items), np.array(touched, np.int32))


def _growth(old: State, new: State) -> int:
    return new.event_count - old.event_count + new.item_count - old.item_count


def _to_columns(users: list[list[Any]]) -> np.ndarray[Any, np.dtype[np.int64]]:
    rows = [(key, hash(id), revision, id is None) for key, id, revision in users]
    return np.array(rows, np.int64).reshape(-1, 4).T


class _Stamped:
    """Two ways to the rows stamped after `since`: all through that index, or those in a range of keys."""

    def __init__(self, table: Table, columns: Sequence[ColumnElement[Any]], stamp: str = "revision") -> None:
        since, start = (
            bindparam("since", type_=table.c.revision.type),
            bindparam("start", type_=table.c.key.type),
        )
        rows: Select[str] = select(gather(*columns))
        self.whole = rows.where(table.c.revision > since, table.c[stamp] > since)
        self.page = rows.where(table.c.key.between(start, start + _PAGE - 1), table.c[stamp] + 0 > since)


_USERS = _Stamped(tables.users, [tables.users.c.key, tables.users.c.id, tables.users.c.revision])
_TOUCHED = _Stamped(tables.items, [tables.items.c.key])
_EDITED = _Stamped(tables.items, ITEM_COLUMNS, "edit_revision")
