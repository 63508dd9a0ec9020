"""What a Recommender without a database keeps in its place: users' ids, and events since the fit."""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.interactions import History
from penchant.items import Item
from penchant.model.model import Model
from penchant.model.trends import EVENTS_AN_ITEM, DatedEvents
from penchant.recommender.new_items import RATINGS_A_NEW_ITEM

# The user, the item, any rating, and the time.
Event: TypeAlias = tuple[int, int, float | None, int]
# An event's time, user, item and value.
_Row: TypeAlias = tuple[int, int, int, float]


class Contents(NamedTuple):
    """All that such a Recommender is made from."""

    model: Model
    metrics: dict[str, dict[str, float]]
    pair_names: list[str]  # of the fitted frame's columns of users and of items
    user_ids: list[str]  # by key, as are the items
    items: list[Item]
    events: list[Event]  # since the fit


class Journal:
    def __init__(self, user_ids: list[str]) -> None:
        self.user_ids = user_ids  # by key
        self.revision = 0
        self._last_times: dict[int, int] = {}
        # Each pair's rating, or NaN, and its time.
        self._by_user: defaultdict[int, dict[int, tuple[float, int]]] = defaultdict(dict)
        self._by_item: defaultdict[int, dict[int, tuple[float, int]]] = defaultdict(dict)
        # Each item's events again, in order of time: its ratings, and its seen events.
        self._in_order: defaultdict[tuple[int, bool], list[_Row]] = defaultdict(list)

    def __iter__(self) -> Iterator[Event]:
        for user, events in self._by_user.items():
            yield from (
                (user, item, None if math.isnan(value) else value, at) for item, (value, at) in events.items()
            )

    def add(self, user: int, item: int, value: float, at: int, counts: bool) -> None:
        """An event that does not count is kept, but is in no history and no trend."""
        event = self._by_user[user][item] = _prevailing(self._by_user[user].get(item), (value, at))
        if counts:
            if former := self._by_item[item].get(user):
                rows = self._in_order[item, math.isnan(former[0])]
                del rows[bisect_left(rows, (former[1], user))]
            self._by_item[item][user] = event
            insort(self._in_order[item, math.isnan(event[0])], (event[1], user, item, event[0]))
        self._last_times[user] = max(at, self._last_times.get(user, 0))
        self.revision += 1

    def after_last(self, user: int, time: int) -> int:
        """Return the time, or the next one that is later than all of the user's events here."""
        return max(time, self._last_times.get(user, 0) + 1)

    def history(self, user: int, at_fit: History) -> History:
        columns = at_fit.values.tolist(), at_fit.all_times.tolist()
        events = dict(zip(at_fit.items.tolist(), zip(*columns, strict=True), strict=True))
        for item, event in self._by_user[user].items():
            if user in self._by_item[item]:
                events[item] = _prevailing(events.get(item), event)
        values, times = np.array(list(events.values())).reshape(-1, 2).T
        return History.of(list(events), values, times, at_fit.dismissed)

    def ratings_of(self, items: list[int]) -> tuple[Keys, Keys, Floats]:
        """Return the items, users and values of these items' earliest ratings."""
        events = _columns(row for item in items for row in self._in_order[item, False][:RATINGS_A_NEW_ITEM])
        return events.take(np.lexsort((events.users, events.items)))[:3]

    def events_of(self, items: list[int], after: int) -> DatedEvents:
        def latest(item: int) -> list[_Row]:
            ratings, seen = (self._in_order[item, is_seen][-EVENTS_AN_ITEM:] for is_seen in (False, True))
            return sorted(ratings + seen)[-EVENTS_AN_ITEM:]

        return _columns(row for item in items for row in latest(item) if row[0] > after)


def _prevailing(stored: tuple[float, int] | None, event: tuple[float, int]) -> tuple[float, int]:
    """A rating outranks a seen event. Of two alike the newer counts, and on a tie the later arrival."""
    return max(event, stored or event, key=lambda one: (not math.isnan(one[0]), one[1]))


def _columns(rows: Iterable[_Row]) -> DatedEvents:
    times, users, items, values = np.array(list(rows), np.float64).reshape(-1, 4).T
    return DatedEvents.of(items, users, values, times)
