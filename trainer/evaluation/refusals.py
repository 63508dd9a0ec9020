"""When the data has changed rather than the training failed. A refusal counts only against new data."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Keys

# The gate gives way after this many refusals that count, if the data is new once more.
MOST_REFUSALS = 3
_NEW_SHARE = 0.01
# The ratings of so many accounts, the busiest, are not new data by themselves.
_FEW_ACCOUNTS = 5


def trickle(ratings: int) -> int:
    """Return the number of events below which the data is as good as the same."""
    return min(max(ratings // 20, 10), 100)


class Refusals(NamedTuple):
    """Those that have counted since the active version was trained."""

    counted: int = 0
    new_ratings: int = 0  # how many the last of them had that the active version lacks

    def after(self, raters: Keys, ratings: int) -> "Refusals":
        """Add a refusal of so many ratings. `raters` has the user of each that the active version lacks."""
        new_ratings = int(np.sort(np.bincount(raters))[:-_FEW_ACCOUNTS].sum())
        is_new = new_ratings - self.new_ratings >= max(_NEW_SHARE * ratings, trickle(ratings))
        return Refusals(self.counted + 1, new_ratings) if is_new else self
