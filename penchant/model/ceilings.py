"""How far above an unknown item a few ratings can lift one, since a few accounts can write anything.

An item's level is how far above an unknown item a stranger would rate it. The ceiling is a high level
among the established items. It rises to the highest as an item's ratings go from FEW to ESTABLISHED.
"""

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.model.ensemble import ESTABLISHED

FEW = 10
# The quantiles of the established items' levels from which a trained item is held down, and to which.
_SUSPECT, _CEILING = 0.75, 0.9
# In a small catalogue they are lowered as far as the median, to leave this many items above them.
_ITEMS_ABOVE = 30
# With fewer established items there is nothing to compare with, and so no ceiling.
_LEAST_ITEMS = 20


class Ceilings:
    def __init__(self, levels: Floats, counts: Keys) -> None:
        """Take the levels and the numbers of ratings at training, by key."""
        established = levels[counts >= ESTABLISHED]
        self._by_count = np.full(ESTABLISHED + 1, np.inf, np.float32)
        margin = 0.0
        if len(established) >= _LEAST_ITEMS:
            shares = np.minimum([_SUSPECT, _CEILING], max(1 - _ITEMS_ABOVE / len(established), 0.5))
            suspect, low, high = np.quantile(established, [*shares, 1]).clip(min=0)
            self._by_count[:-1] = np.interp(np.arange(ESTABLISHED), [FEW, ESTABLISHED], [low, high])
            margin = low - suspect
        # An ordinary item is left free to suit one taste far better than another.
        ceilings = self.at(counts)
        self.of_trained: Floats = np.where(levels > ceilings - margin, ceilings, np.float32(np.inf))
        self.levels: Floats = np.minimum(levels, self.of_trained)

    def at(self, counts: Keys) -> Floats:
        return self._by_count.take(counts, mode="clip")
