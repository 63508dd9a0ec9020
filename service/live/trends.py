"""What people rated and saw in the last days."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Callable
from time import monotonic

import numpy as np

from penchant import times
from penchant.model.item_graph import MIN_SUPPORT
from penchant.model.query import Ranked
from penchant.service import limits
from penchant.service.live.lanes import compute
from penchant.store.audiences import DayCounts, daily_counts
from penchant.store.database import Store

# One count serves every number of days up to its span. A week's is far quicker than a year's.
_SPANS = 7, 31, limits.RECENT_DAYS
# Counting reads every rating, so a count is kept for this many times as long as it took.
_REST = 50
# The rankings that are kept with a count hold this many items in all, or else there is only one.
_RANKED_ITEMS = 500_000
_ENTRIES_A_STEP = 4


class Trend:
    """One count, and the rankings that were last asked of it."""

    def __init__(self, store: Store, span: int) -> None:
        began = monotonic()
        self._days = daily_counts(store, times.now(), span)
        self._item_count = max((int(day.items.max()) + 1 for day in self._days.values()), default=0)
        self._group_people()
        self._rankings: OrderedDict[tuple[int, bool], Ranked] = OrderedDict()
        self._room = _RANKED_ITEMS
        self.expires = began + _REST * (monotonic() - began)

    async def ranking(self, days: int, is_public: bool) -> Ranked:
        """Return items by their number of events or, for the public, of people."""
        asked = days, is_public
        if (ranked := self._rankings.get(asked)) is None:
            counted = [counts for day, counts in self._days.items() if day < days]
            entries = self._item_count + sum(len(day.items) for day in counted)
            ranked = await compute(entries // _ENTRIES_A_STEP, self._rank, counted, is_public)
            self._room -= 0 if asked in self._rankings else len(ranked.items)
            self._rankings[asked] = ranked
        self._rankings.move_to_end(asked)
        while self._room < 0 and len(self._rankings) > 1:
            self._room += len(self._rankings.popitem(last=False)[1].items)
        return ranked

    def _group_people(self) -> None:
        """Carry each item's people over to earlier days, until there are MIN_SUPPORT of them.

        So no number of days, and no difference between two, gives a count of fewer people.
        """
        carried = np.zeros(self._item_count, np.uint8)
        for day in self._days.values():
            people = carried[day.items] + day.people
            day.people[:] = people * (people >= MIN_SUPPORT)
            carried[day.items] = people - day.people

    def _rank(self, days: list[DayCounts], is_public: bool) -> Ranked:
        totals = np.zeros(self._item_count)
        for day in days:
            totals[day.items] += day.people if is_public else day.events
        items = np.flatnonzero(totals).astype(np.int32)
        return Ranked(items, totals[items]).take(np.argsort(-totals[items], kind="stable"))


class Trends:
    def __init__(self) -> None:
        self._counted: dict[int, Trend] = {}
        self._counting: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    def last(self, days: int) -> Trend | None:
        return self._counted.get(_span_of(days))

    async def current(self, days: int, count: Callable[[int], Awaitable[Trend]]) -> Trend:
        """Call `count` with a span if it is due. While it runs, other callers get the count before."""
        span = _span_of(days)
        if self._counting[span].locked() and (last := self.last(days)):
            return last
        async with self._counting[span]:
            if span not in self._counted or self._counted[span].expires < monotonic():
                self._counted[span] = await count(span)
            return self._counted[span]


def _span_of(days: int) -> int:
    return next(span for span in _SPANS if span >= days)
