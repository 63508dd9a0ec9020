"""Every trained user's history, so that a request needs no database."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import NO_TIMES, Offsets, Times
from penchant.interactions import History, Interactions
from penchant.model.kernels.sparse import SparseRows, offsets_of
from penchant.model.kernels.vectors import kernel
from penchant.times import UNDATED


class UserHistories(NamedTuple):
    """A `History` in a row for each user, and an empty last one for the default user."""

    picks: SparseRows
    time_offsets: Offsets
    times: Times
    dismissed: SparseRows

    @classmethod
    def of(cls, data: Interactions) -> "UserHistories":
        """No pair may have both a rating and a seen event."""
        picks, dismissals, rows = data.picks, data.dismissals, data.user_count + 1
        offsets, order = offsets_of(picks.users, rows), history_order(picks)
        time_offsets, times = np.zeros_like(offsets), NO_TIMES
        if picks.is_dated:
            times = picks.times[order]
            time_offsets = offsets_of(picks.users[picks.times > UNDATED], rows)
        return cls(
            SparseRows(offsets, picks.items[order], picks.values[order]),
            time_offsets,
            times[times > UNDATED],
            SparseRows(offsets_of(dismissals.users, rows), dismissals.items),
        )

    def history(self, user: int) -> History:
        picks, time_offsets, times, dismissed = self
        first, last = picks.offsets[user : user + 2].tolist()
        if len(times):
            times = times[time_offsets.item(user) : time_offsets.item(user + 1)]
        return History(picks.columns[first:last], picks.values[first:last], times, dismissed.columns_of(user))


def history_order(picks: Interactions) -> slice | np.ndarray:
    """Return the rows by user, and each user's in the order of a `History`."""
    if not (picks.is_dated or len(picks.seen)):
        return slice(None)
    order = np.argsort(picks.users, kind="stable")
    if picks.is_dated:
        _sort_runs(order, offsets_of(picks.users, picks.user_count), picks.times[order])
    return order


@kernel
def _sort_runs(order: np.ndarray, offsets: Offsets, times: Times) -> None:
    for user in range(len(offsets) - 1):
        first, last = offsets[user], offsets[user + 1]
        moved = order[first:last][np.argsort(times[first:last], kind="mergesort")]
        for n in range(last - first):
            order[first + n] = moved[n]
