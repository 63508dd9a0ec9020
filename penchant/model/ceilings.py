"""How far above an unknown item a few ratings can lift one, since a few accounts can write anything.

An item's level is how far above an unknown item a stranger would rate it. The ceiling is a high level
among the established items. It rises with the item's number of ratings, and ends at ESTABLISHED.
"""

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.model.ensemble import ESTABLISHED

# For these numbers of ratings, the ceiling is this quantile of the established items' levels.
_COUNTS, _QUANTILES = [5, 10], [0.75, 0.9]
# In a small catalogue they are lowered as far as the median, to leave this many items above them.
_ITEMS_ABOVE = 30
# With fewer established items there is nothing to compare with, and so no ceiling.
_LEAST_ITEMS = 20


class Ceilings:
    def __init__(self, levels: Floats, counts: Keys) -> None:
        """Take the levels and the numbers of ratings at training, by key."""
        established = levels[counts >= ESTABLISHED]
        self._by_count = np.full(ESTABLISHED + 1, np.inf, np.float32)
        if len(established) >= _LEAST_ITEMS:
            shares = np.minimum(_QUANTILES, max(1 - _ITEMS_ABOVE / len(established), 0.5))
            heights = np.quantile(established, [*shares, 1]).clip(min=0)
            self._by_count[:-1] = np.interp(np.arange(ESTABLISHED), [*_COUNTS, ESTABLISHED], heights)
        # An item of an ordinary level is left free to suit one taste far better than another.
        self.of_trained: Floats = np.where(levels > self._by_count[0], self.at(counts), np.float32(np.inf))
        self.levels: Floats = np.minimum(levels, self.of_trained)

    def at(self, counts: Keys) -> Floats:
        return self._by_count.take(counts, mode="clip")
