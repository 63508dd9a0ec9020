"""Keys in the order of their times."""

import asyncio

import numpy as np

from penchant.arrays import NO_KEYS, Keys, Times


class TimeOrder:
    """New keys with the latest times are appended. Any other change is sorted in on a thread, when asked."""

    def __init__(self) -> None:
        self._times: Times = np.empty(0, np.int64)
        self._sorted = NO_KEYS
        # Every key after the sorted ones is in its place, unless there has been a change since the sort.
        self._changes = self._changes_sorted = 0
        self._sorting = asyncio.Lock()

    def follow(self, times: Times, keys: Keys, formers: Times) -> None:
        """Note that the column, which may have grown, had these values at these keys."""
        known, self._times = len(self._times), times
        last = self._sorted[-1:] if len(self._sorted) == known else [known - 1]
        is_in_order = (np.diff(np.append(times[last], times[known:])) >= 0).all()
        has_moved = ((times[keys] != formers) & (keys < known)).any()
        if has_moved or not is_in_order or self._changes != self._changes_sorted:
            self._changes += 1

    async def newest_first(self) -> Keys:
        """Of keys with the same time, the highest comes first. Callers who arrive together share a sort."""
        changes = self._changes
        if self._changes_sorted < changes:
            async with self._sorting:
                if self._changes_sorted < changes:
                    changes, times = self._changes, self._times.copy()
                    self._sorted = await asyncio.to_thread(_sort, times)
                    self._changes_sorted = changes
        if self._changes == self._changes_sorted and len(self._sorted) < len(self._times):
            appended = np.arange(len(self._sorted), len(self._times), dtype=np.int32)
            self._sorted = np.concatenate((self._sorted, appended))
        return self._sorted[::-1]


def _sort(times: Times) -> Keys:
    return np.argsort(times, kind="stable").astype(np.int32)
