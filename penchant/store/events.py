"""Writing ratings, seen events and deletions: many requests' batches in one transaction.

An event with a time wins unless the stored one is newer, or the pair was deleted or one of its ids erased at
that time or later. An event without a time always wins. It counts as now, or as the stored time if a sender's
clock has put that in the future.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from sqlalchemy import ColumnElement, Table, and_, delete, func, select, tuple_

from penchant.scale import Scale
from penchant.store import tables
from penchant.store.database import Change, Store
from penchant.store.roster import Roster
from penchant.store.sets import each_number, fetch, gather, upsert


class Rating(NamedTuple):
    user: str
    item: str
    rating: float
    at: int | None = None


class Seen(NamedTuple):
    user: str
    item: str
    dismissed: bool = False
    at: int | None = None


class Deletion(NamedTuple):
    """Takes back the pair's rating and its seen event. It counts as accepted if there was either."""

    user: str
    item: str
    at: int | None = None


Event: TypeAlias = Rating | Seen | Deletion


class Counts(NamedTuple):
    accepted: int
    ignored: int


class OffScale(NamedTuple):
    """Why nothing of a batch was stored: the rating at `position` is not on the scale."""

    position: int
    scale: Scale


def write(store: Store, batches: Sequence[Sequence[Event]]) -> list[Counts | OffScale]:
    """Apply the batches in order, each whole or not at all. On return they are on disk."""
    with store.change() as change:
        ledger = _Ledger(change, [event for batch in batches for event in batch])
        outcomes = [_off_scale(batch, change.state.scale) or ledger.apply(batch) for batch in batches]
        ledger.save()
    return outcomes


def _off_scale(batch: Sequence[Event], scale: Scale) -> OffScale | None:
    for position, event in enumerate(batch):
        if isinstance(event, Rating) and event.rating not in scale:
            return OffScale(position, scale)
    return None


_ITEM_SPAN = 2**31


@dataclass(slots=True)
class _Pair:
    """The times of what is stored about one user and one item. None means that there is no such row."""

    rated_at: int | None = None
    seen_at: int | None = None
    deleted_at: int | None = None


class _Ledger:
    """Decides events in memory, between one read of the pairs that they name and one write to each table."""

    def __init__(self, change: Change, events: Sequence[Event]) -> None:
        self._change = change
        self._users = Roster(change, tables.users, {event.user for event in events})
        self._items = Roster(change, tables.items, {event.item for event in events})
        known = {self._keys(event) for event in events}
        packed = [keys[0] * _ITEM_SPAN + keys[1] for keys in known if keys]
        stored = fetch(change.connection, _STORED_TIMES, pairs=packed)
        self._pairs = {divmod(pair, _ITEM_SPAN): _Pair(*times) for pair, *times in stored}
        # The rows to be written, by their keys. None deletes one.
        self._ratings: dict[tuple[int, int], tuple[float, int] | None] = {}
        self._seen: dict[tuple[int, int], tuple[bool, int] | None] = {}
        self._deletions: dict[tuple[int, int], int] = {}

    def apply(self, batch: Sequence[Event]) -> Counts:
        accepted = sum(self._delete(one) if isinstance(one, Deletion) else self._add(one) for one in batch)
        self._change.count_events(accepted)
        return Counts(accepted, len(batch) - accepted)

    def save(self) -> None:
        change = self._change
        if any(self._ratings.values()):
            change.set_scale(change.state.scale)
        self._users.save()
        self._items.save()
        self._save_rows(tables.ratings, ("rating", "rated_at"), self._ratings)
        self._save_rows(tables.seen, ("dismissed", "seen_at"), self._seen)
        deletions = [(*keys, at) for keys, at in self._deletions.items()]
        upsert(change.connection, tables.deletions, ("user_key", "item_key", "deleted_at"), deletions)

    def _keys(self, event: Event) -> tuple[int, int] | None:
        user, item = self._users.keys.get(event.user), self._items.keys.get(event.item)
        return None if user is None or item is None else (user, item)

    def _add(self, event: Rating | Seen) -> bool:
        known = self._keys(event)
        pair = (known and self._pairs.get(known)) or _Pair()
        stored = _latest(pair.rated_at if isinstance(event, Rating) else pair.seen_at)
        erasures = self._users.erased_at.get(event.user), self._items.erased_at.get(event.item)
        earliest = max(stored, _latest(pair.deleted_at, *erasures) + 1)
        at = max(self._change.now, earliest) if event.at is None else event.at
        if at < earliest:
            return False
        keys = self._users.touch(event.user), self._items.touch(event.item)
        self._pairs[keys] = pair
        if isinstance(event, Rating):
            self._ratings[keys], pair.rated_at = (event.rating, at), at
        else:
            self._seen[keys], pair.seen_at = (event.dismissed, at), at
        return True

    def _delete(self, event: Deletion) -> bool:
        keys = self._keys(event)
        if keys is None:
            return False
        pair = self._pairs.setdefault(keys, _Pair())
        at = _latest(self._change.now, pair.rated_at, pair.seen_at) if event.at is None else event.at
        self._deletions[keys] = pair.deleted_at = _latest(at, pair.deleted_at)
        found = False
        if pair.rated_at is not None and pair.rated_at <= at:
            self._ratings[keys], pair.rated_at, found = None, None, True
        if pair.seen_at is not None and pair.seen_at <= at:
            self._seen[keys], pair.seen_at, found = None, None, True
        if found:
            self._users.touch(event.user)
            self._items.touch(event.item)
        return found

    def _save_rows(self, table: Table, columns: Sequence[str], rows: dict[tuple[int, int], Any]) -> None:
        change = self._change
        kept = [(*keys, *row) for keys, row in rows.items() if row]
        upsert(change.connection, table, ("user_key", "item_key", *columns), kept, revision=change.revision)
        if gone := [user * _ITEM_SPAN + item for (user, item), row in rows.items() if not row]:
            is_gone = tuple_(table.c.user_key, table.c.item_key).in_(select(_USER, _ITEM))
            change.connection.execute(delete(table).where(is_gone), {"pairs": gone})


def _latest(*times: int | None) -> int:
    return max([time for time in times if time is not None], default=tables.UNDATED)


def _stored_time(column: ColumnElement[int]) -> ColumnElement[int]:
    is_pair = and_(column.table.c.user_key == _USER, column.table.c.item_key == _ITEM)
    return (
        select(func.coalesce(column, tables.UNDATED))
        .where(is_pair)
        .correlate_except(column.table)
        .scalar_subquery()
    )


_PAIR = each_number("pairs")
_USER, _ITEM = _PAIR // _ITEM_SPAN, _PAIR % _ITEM_SPAN
_TIMES = tables.ratings.c.rated_at, tables.seen.c.seen_at, tables.deletions.c.deleted_at
_STORED_TIMES = select(gather(_PAIR, *map(_stored_time, _TIMES)))
