"""Keeps the counts of recent events, and the rankings made from them, for as long as they are worth it."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from time import monotonic

from cachetools import LRUCache

from penchant.model.query import Ranked
from penchant.recommender.daily_counts import DailyCounts
from penchant.service import limits
from penchant.service.live.scheduling import compute
from penchant.store.audiences import daily_counts
from penchant.store.database import Store
from penchant.times import now

# One count serves every number of days up to its span. A week's is far quicker than a year's.
_SPANS = 7, 31, limits.RECENT_DAYS
# Counting reads every rating, so a count is kept for this many times as long as it took.
_REST = 50
# The rankings that are kept with a count hold this many items in all, or else there is only one.
_RANKED_ITEMS = 500_000


class CountedDays:
    def __init__(self, store: Store, span: int, least_rating: float) -> None:
        began = monotonic()
        self._counts = DailyCounts(daily_counts(store, now(), span, least_rating))
        self._rankings: LRUCache[tuple[int, bool], Ranked] = LRUCache(
            _RANKED_ITEMS, lambda ranked: min(len(ranked.items), _RANKED_ITEMS)
        )
        self.expires = began + _REST * (monotonic() - began)

    async def ranking(self, days: int, is_public: bool) -> Ranked:
        if (ranked := self._rankings.get((days, is_public))) is None:
            ranked = await compute(self._counts.steps_to_rank(days), self._counts.rank, days, is_public)
            self._rankings[days, is_public] = ranked
        return ranked


class CountedDaysCache:
    def __init__(self) -> None:
        self._counted: dict[int, CountedDays] = {}
        self._counting: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    def last(self, days: int) -> CountedDays | None:
        return self._counted.get(_span_of(days))

    async def current(self, days: int, count: Callable[[int], Awaitable[CountedDays]]) -> CountedDays:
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
