"""The ratings as a sparse matrix that can be walked by user and by item."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys, Offsets
from penchant.model.shelves import offsets_of
from penchant.model.vectors import kernel


class Grouped(NamedTuple):
    """Row `r` holds the ratings from `offsets[r]` up to `offsets[r + 1]`."""

    offsets: Offsets
    others: Keys
    values: Floats
    weights: Floats
    longest: int

    @property
    def sizes(self) -> Offsets:
        return np.diff(self.offsets)


def group(keys: Keys, count: int, others: Keys, values: Floats, weights: Floats) -> Grouped:
    """Group entries by key, keeping their order within each key."""
    offsets = offsets_of(keys, count)
    if not np.all(keys[:-1] <= keys[1:]):
        others, values, weights = _scatter(keys, offsets.copy(), others, values, weights)
    return Grouped(offsets, others, values, weights, int(np.diff(offsets).max(initial=0)))


@kernel
def _scatter(
    keys: Keys, cursors: Offsets, others: Keys, values: Floats, weights: Floats
) -> tuple[Keys, Floats, Floats]:
    moved = np.empty_like(others), np.empty_like(values), np.empty_like(weights)
    for n in range(len(keys)):
        at = cursors[keys[n]]
        cursors[keys[n]] += 1
        moved[0][at], moved[1][at], moved[2][at] = others[n], values[n], weights[n]
    return moved
