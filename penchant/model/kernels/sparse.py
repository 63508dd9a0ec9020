"""Compressed sparse rows.

They are not SciPy's, which numba cannot take, and from which one row takes fifty times as long to read.
"""

from typing import NamedTuple

import numpy as np

from penchant.arrays import NO_FLOATS, Floats, Keys, Offsets
from penchant.model.kernels.vectors import LANES, inlined, kernel, peek, prefetch

# A row of factors is prefetched this many entries before it is needed.
_AHEAD = 24


class SparseRows(NamedTuple):
    """Row `r` holds the entries from `offsets[r]` up to `offsets[r + 1]`."""

    offsets: Offsets
    columns: Keys
    values: Floats = NO_FLOATS
    weights: Floats = NO_FLOATS

    @property
    def sizes(self) -> Offsets:
        return np.diff(self.offsets)

    def columns_of(self, row: int) -> Keys:
        columns = self.columns
        return columns[self.offsets.item(row) : self.offsets.item(row + 1)] if len(columns) else columns

    def row_numbers(self) -> Keys:
        """Return each entry's row."""
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), self.sizes)


def offsets_of(keys: Keys, count: int) -> Offsets:
    """Return where each key's run starts once `keys` is sorted, and then the end."""
    return np.concatenate([[0], np.cumsum(np.bincount(keys, minlength=count))])


def group(keys: Keys, count: int, columns: Keys, values: Floats, weights: Floats) -> SparseRows:
    """Return a row for each of `count` keys, with its entries in the order given."""
    offsets = offsets_of(keys, count)
    if not np.all(keys[:-1] <= keys[1:]):
        columns, values, weights = _scatter(keys, offsets.copy(), columns, values, weights)
    return SparseRows(offsets, columns, values, weights)


@inlined
def prefetch_ahead(factors: Floats, entries: SparseRows, n: int) -> None:
    """Start to load the factors of a column that comes soon after the n-th entry's."""
    width = factors.shape[1]
    at = peek(entries.columns, min(n + _AHEAD, len(entries.columns) - 1)) * width
    for lane in range(0, width, LANES):
        prefetch(factors, at + lane)


@kernel
def _scatter(
    keys: Keys, cursors: Offsets, columns: Keys, values: Floats, weights: Floats
) -> tuple[Keys, Floats, Floats]:
    moved = np.empty_like(columns), np.empty_like(values), np.empty_like(weights)
    for n in range(len(keys)):
        at = cursors[keys[n]]
        cursors[keys[n]] += 1
        moved[0][at], moved[1][at], moved[2][at] = columns[n], values[n], weights[n]
    return moved
