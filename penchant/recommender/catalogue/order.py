"""Keys in the order of their times."""

import asyncio

import numpy as np

from penchant.arrays import NO_KEYS, Keys, Times


class TimeOrder:
    """New keys with the latest times are appended. Any other change is sorted in on a thread, when asked."""

    def __init__(self) -> None:
        self._times: Times = np.empty(0, np.int64)
        self._sorted = NO_KEYS
        # No time is later than this one, once there is one.
        self._latest = self._times
        # These count what only a sort can put in place.
        self._changes = self._changes_sorted = 0
        self._sorting = asyncio.Lock()

    def follow(self, times: Times, keys: Keys, formers: Times) -> None:
        """Note that the column, which may have grown, had these values at these keys."""
        known, self._times = len(self._times), times
        tail = np.append(self._latest, times[known:])
        if (np.diff(tail) < 0).any() or ((times[keys] != formers) & (keys < known)).any():
            self._changes += 1
        if len(times):
            self._latest = np.append(tail, times[keys]).max(keepdims=True)

    async def newest_first(self) -> Keys:
        """Of keys with the same time, the highest comes first. Callers who arrive together share a sort."""
        changes, size = self._changes, len(self._times)
        if self._changes_sorted < changes:
            async with self._sorting:
                if self._changes_sorted < changes:
                    await self._sort()
        if len(self._sorted) < size:
            self._sorted = np.append(self._sorted, np.arange(len(self._sorted), size, dtype=np.int32))
        return self._sorted[::-1]

    async def _sort(self) -> None:
        changes, times = self._changes, self._times.copy()
        self._sorted = await asyncio.to_thread(lambda: np.argsort(times, kind="stable").astype(np.int32))
        self._changes_sorted = changes
        if changes == self._changes:
            # The latest item may have moved back.
            self._latest = self._times[[self._sorted[-1], -1]].max(keepdims=True)
