"""What people rated and saw in the last days, for `/popular?days=`."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Keys
from penchant.model.item_graph import MIN_SUPPORT
from penchant.model.query import Ranked

# Adding up this many counts takes as long as a prediction.
_ENTRIES_A_STEP = 4


class DayCounts(NamedTuple):
    """The items that had events on one day, in no order. The counts have the smallest type that fits."""

    items: Keys
    events: np.ndarray
    people: np.ndarray  # a person counts on the day of their later event


class DailyCounts:
    def __init__(self, days: dict[int, DayCounts]) -> None:
        """Take the days by how long ago they were, latest first."""
        self._days = days
        self._item_count = max((int(day.items.max()) + 1 for day in days.values()), default=0)
        # Each item's people are carried over to earlier days until there are MIN_SUPPORT of them. So no
        # number of days, and no difference between two, gives a count of fewer people.
        carried = np.zeros(self._item_count, np.uint8)
        for day in days.values():
            people = carried[day.items] + day.people
            day.people[:] = people * (people >= MIN_SUPPORT)
            carried[day.items] = people - day.people

    def steps_to_rank(self, days: int) -> int:
        return (self._item_count + sum(len(day.items) for day in self._last(days))) // _ENTRIES_A_STEP

    def rank(self, days: int, is_public: bool) -> Ranked:
        """Return items by their number of events or, for the public, of people."""
        totals = np.zeros(self._item_count)
        for day in self._last(days):
            totals[day.items] += day.people if is_public else day.events
        items = np.flatnonzero(totals).astype(np.int32)
        return Ranked(items, totals[items]).take(np.argsort(-totals[items], kind="stable"))

    def _last(self, days: int) -> list[DayCounts]:
        return [counts for day, counts in self._days.items() if day < days]
