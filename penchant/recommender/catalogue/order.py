"""Keys in the order of their times."""

from collections.abc import Callable

import numpy as np

from penchant.arrays import NO_KEYS, Keys, Times


class TimeOrder:
    """New keys with the latest times are appended. Any other change is in place only after a sort."""

    def __init__(self) -> None:
        self._times: Times = np.empty(0, np.int64)
        self._sorted = NO_KEYS
        # No time is later than this one, once there is one.
        self._latest = self._times
        # These count what only a sort can put in place.
        self.changes = self.changes_sorted = 0

    def __len__(self) -> int:
        return len(self._times)

    def follow(self, times: Times, keys: Keys, formers: Times) -> None:
        """Note that the column, which may have grown, had these values at these keys."""
        known, self._times = len(self._times), times
        tail = np.append(self._latest, times[known:])
        if (np.diff(tail) < 0).any() or ((times[keys] != formers) & (keys < known)).any():
            self.changes += 1
        if len(times):
            self._latest = np.append(tail, times[keys]).max(keepdims=True)

    def newest_first(self, size: int) -> Keys:
        """Return at least the keys below `size`. Of those with the same time, the highest comes first.

        The changes that came before the last of those keys have to be sorted in.
        """
        if len(self._sorted) < size:
            self._sorted = np.append(self._sorted, np.arange(len(self._sorted), size, dtype=np.int32))
        return self._sorted[::-1]

    def begin_sort(self) -> Callable[[], tuple[Keys, int]]:
        """Return the sort, which may run on any thread. Its result goes to `end_sort`."""
        changes, times = self.changes, self._times.copy()
        return lambda: (np.argsort(times, kind="stable").astype(np.int32), changes)

    def end_sort(self, keys: Keys, changes: int) -> None:
        self._sorted, self.changes_sorted = keys, changes
        if changes == self.changes:
            # The latest item may have moved back.
            self._latest = self._times[[keys[-1], -1]].max(keepdims=True)
