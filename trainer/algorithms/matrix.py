"""The ratings as a sparse matrix that can be walked by user and by item."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys, Offsets
from penchant.model.histories import offsets_of
from penchant.model.vectors import LANES, inlined, kernel, peek, prefetch

# A row is asked for this many ratings before it is needed.
_AHEAD = 24


class Grouped(NamedTuple):
    """Row `r` holds the ratings from `offsets[r]` up to `offsets[r + 1]`."""

    offsets: Offsets
    others: Keys
    values: Floats
    weights: Floats

    @property
    def sizes(self) -> Offsets:
        return np.diff(self.offsets)


def group(keys: Keys, count: int, others: Keys, values: Floats, weights: Floats) -> Grouped:
    """Group entries by key, keeping their order within each key."""
    offsets = offsets_of(keys, count)
    if not np.all(keys[:-1] <= keys[1:]):
        others, values, weights = _scatter(keys, offsets.copy(), others, values, weights)
    return Grouped(offsets, others, values, weights)


@inlined
def ask_ahead(rows: Floats, ratings: Grouped, n: int) -> None:
    """Start to load the other side's row for a rating that comes soon after the n-th."""
    width = rows.shape[1]
    at = peek(ratings.others, min(n + _AHEAD, len(ratings.others) - 1)) * width
    for lane in range(0, width, LANES):
        prefetch(rows, at + lane)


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
