"""Writing ratings, seen events and deletions: many requests' batches in one transaction.

`precedence` says which events count. One without a time, or with a time in the future, counts as now.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from sqlalchemy import BigInteger, ColumnElement, Table, delete, literal_column, select, tuple_

from penchant.scale import Scale
from penchant.store import tables
from penchant.store.database import Change, Store
from penchant.store.dialects import each_number, fetch, gather, upsert
from penchant.store.id_allocator import IdAllocator, retire_unused
from penchant.store.precedence import STORED_TIMES, StoredTimes, earliest_time
from penchant.times import UNDATED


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
        writer = _Writer(change, [event for batch in batches for event in batch])
        outcomes = [_off_scale(batch, change.state.scale) or writer.apply(batch) for batch in batches]
        writer.save()
    return outcomes


def _off_scale(batch: Sequence[Event], scale: Scale) -> OffScale | None:
    for position, event in enumerate(batch):
        if isinstance(event, Rating) and event.rating not in scale:
            return OffScale(position, scale)
    return None


_ITEM_SPAN = 2**31


class _Writer:
    """Decides events in memory, between one read of the pairs that they name and one write to each table."""

    def __init__(self, change: Change, events: Sequence[Event]) -> None:
        self._change = change
        self._users = IdAllocator(change, tables.users, {event.user for event in events})
        self._items = IdAllocator(change, tables.items, {event.item for event in events})
        known = {self._keys(event) for event in events}
        packed = [keys[0] * _ITEM_SPAN + keys[1] for keys in known if keys]
        stored = fetch(change.connection, _READ_TIMES, pairs=packed)
        self._pairs = {divmod(pair, _ITEM_SPAN): StoredTimes(*times) for pair, *times in stored}
        # The rows to be written, by their keys. None deletes one.
        self._ratings: dict[tuple[int, int], tuple[float, int] | None] = {}
        self._seen: dict[tuple[int, int], tuple[bool, int | None, int | None] | None] = {}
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
        self._save_rows(tables.seen, ("dismissed", "seen_at", "plain_seen_at"), self._seen)
        if self._deletions:
            deletions = [(*keys, at) for keys, at in self._deletions.items()]
            upsert(change.connection, tables.deletions, ("user_key", "item_key", "deleted_at"), deletions)
            retire_unused(change, tables.users, {user for user, _ in self._deletions})
            retire_unused(change, tables.items, {item for _, item in self._deletions})

    def _keys(self, event: Event) -> tuple[int, int] | None:
        user, item = self._users.key(event.user), self._items.key(event.item)
        return None if user is None or item is None else (user, item)

    def _stored_times(self, event: Event) -> StoredTimes:
        known = self._keys(event)
        pair = (known and self._pairs.get(known)) or StoredTimes()
        pair.user_erased_at = self._users.erased_at.get(event.user)
        pair.item_erased_at = self._items.erased_at.get(event.item)
        return pair

    def _time_of(self, event: Event, earliest: int) -> int:
        """An event that counts as now follows the one before it, even within a millisecond."""
        now = self._change.now
        return max(now, earliest) if event.at is None or event.at > now else event.at

    def _add(self, event: Rating | Seen) -> bool:
        pair = self._stored_times(event)
        earliest = earliest_time(
            "rating" if isinstance(event, Rating) else "dismissal" if event.dismissed else "seen", pair
        )
        if (at := self._time_of(event, earliest)) < earliest:
            return False
        keys = self._users.touch(event.user), self._items.touch(event.item)
        self._pairs[keys] = pair
        if isinstance(event, Rating):
            self._ratings[keys], pair.rated_at = (event.rating, at), at
            return True
        if event.dismissed:
            pair.dismissed_at = at
        else:
            pair.plain_at = at
        self._seen[keys] = _seen_row(pair)
        return True

    def _delete(self, event: Deletion) -> bool:
        """A deletion is stored even if it finds nothing, since what it deletes may still be on its way."""
        pair = self._stored_times(event)
        at = self._time_of(event, _latest(pair.rated_at, pair.plain_at, pair.dismissed_at))
        if at < earliest_time("deletion", pair):
            return False
        keys = self._users.reserve(event.user), self._items.reserve(event.item)
        self._pairs[keys] = pair
        self._deletions[keys] = pair.deleted_at = at
        had_rating, seen = pair.rated_at is not None, _seen_row(pair)
        pair.rated_at, pair.plain_at, pair.dismissed_at = (
            None if time is None or time <= at else time
            for time in (pair.rated_at, pair.plain_at, pair.dismissed_at)
        )
        took_rating = had_rating and pair.rated_at is None
        if took_rating:
            self._ratings[keys] = None
        # A plain event behind a newer dismissal shows nowhere, and may stay until that goes.
        took_seen = seen is not None and (seen[1] is None or seen[1] <= at)
        if took_seen:
            self._seen[keys] = _seen_row(pair)
        if took_rating or took_seen:
            self._users.touch(event.user)
            self._items.touch(event.item)
        return took_rating or took_seen

    def _save_rows(self, table: Table, columns: Sequence[str], rows: dict[tuple[int, int], Any]) -> None:
        change = self._change
        kept = [(*keys, *row) for keys, row in rows.items() if row]
        upsert(change.connection, table, ("user_key", "item_key", *columns), kept, revision=change.revision)
        if gone := [user * _ITEM_SPAN + item for (user, item), row in rows.items() if not row]:
            is_gone = tuple_(table.c.user_key, table.c.item_key).in_(select(_USER, _ITEM))
            change.connection.execute(delete(table).where(is_gone), {"pairs": gone})


def _seen_row(pair: StoredTimes) -> tuple[bool, int | None, int | None] | None:
    if pair.dismissed_at is not None:
        return True, _dated(pair.dismissed_at), _dated(pair.plain_at)
    return None if pair.plain_at is None else (False, _dated(pair.plain_at), None)


def _latest(*times: int | None) -> int:
    return max([time for time in times if time is not None], default=UNDATED)


def _dated(time: int | None) -> int | None:
    return None if time == UNDATED else time


def _stored(table: Table, alias: str, time: str) -> ColumnElement[int]:
    row = table.alias(alias)
    is_pair = row.c.user_key == _USER, row.c.item_key == _ITEM
    value = literal_column(STORED_TIMES[time], BigInteger)
    return select(value).select_from(row).where(*is_pair).correlate_except(row).scalar_subquery()


_PAIR = each_number("pairs")
_USER, _ITEM = _PAIR // _ITEM_SPAN, _PAIR % _ITEM_SPAN
_READ_TIMES = select(
    gather(
        _PAIR,
        _stored(tables.ratings, "r", "rated_at"),
        _stored(tables.seen, "r", "plain_at"),
        _stored(tables.seen, "r", "dismissed_at"),
        _stored(tables.deletions, "d", "deleted_at"),
    )
)
