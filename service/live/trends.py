"""What people rated and saw in the last days."""

import asyncio
from time import monotonic

import numpy as np

from penchant import ids
from penchant.model.query import Ranked
from penchant.store.database import Store
from penchant.store.ratings import recent_counts

_DAY_MILLISECONDS = 24 * 3600 * 1000
# Counting reads every rating, so a count is kept for this many times as long as it took.
_REST = 50
_SPANS_KEPT = 8


class Trends:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._counted: dict[int, tuple[float, Ranked]] = {}
        self._counting = asyncio.Lock()

    def last(self, days: int) -> Ranked | None:
        return self._counted[days][1] if days in self._counted else None

    async def count(self, days: int) -> Ranked:
        """Return items by their number of events. While a count runs, other callers get the one before."""
        if self._counting.locked() and (last := self.last(days)):
            return last
        async with self._counting:
            if days not in self._counted or self._counted[days][0] < monotonic():
                self._counted[days] = await asyncio.to_thread(self._count, days)
            if len(self._counted) > _SPANS_KEPT:
                del self._counted[next(span for span in self._counted if span != days)]
            return self._counted[days][1]

    def _count(self, days: int) -> tuple[float, Ranked]:
        began = monotonic()
        items, counts = recent_counts(self._store, ids.now() - days * _DAY_MILLISECONDS)
        order = np.argsort(-counts, kind="stable")
        return began + _REST * (monotonic() - began), Ranked(items[order], counts[order].astype(float))
