"""Counts over all of the stored data, which are too slow to take for every request."""

import asyncio
from time import monotonic

from penchant.store.database import Store
from penchant.store.statistics import Distributions, Totals, count_distributions, count_totals

# A count is kept for this many times as long as it took.
_KEEP_FACTOR = 20


class StatisticsCache:
    def __init__(self) -> None:
        self._counting = asyncio.Lock()
        self._last: tuple[Totals, Distributions] | None = None
        self._revision = 0
        self._keep_until = 0.0

    async def get(self, store: Store, revision: int) -> tuple[Totals, Distributions]:
        async with self._counting:
            began = monotonic()
            if self._last is None or (revision != self._revision and began > self._keep_until):
                self._last = await asyncio.to_thread(
                    lambda: (count_totals(store), count_distributions(store))
                )
                self._revision, self._keep_until = revision, began + _KEEP_FACTOR * (monotonic() - began)
            return self._last
