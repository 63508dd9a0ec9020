"""A few sums for each item, of which only the blocks of ranks that something is added to take any work."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.model.item_graph import BLOCK, SHIFT
from penchant.model.kernels.vectors import LANES, clear, inlined, kernel, larger, largest, load, peek, splat

# Most links lead into these first ranks, whose columns are the ranks themselves.
NEAR_RANKS = 128 << SHIFT


class Sums(NamedTuple):
    table: Floats  # (rows, slots × BLOCK)
    slots: Keys  # by block, or -1 while its sums are 0. The last entry is how many are taken.


@kernel
def new_sums(rows: int, blocks: int) -> Sums:
    sums = Sums(np.empty((rows, blocks << SHIFT), np.float32), np.full(blocks + 1, -1, np.int32))
    near = sums.slots[-1] = min(blocks, NEAR_RANKS >> SHIFT) if rows else 0
    for block in range(near):
        sums.slots[block] = block
    for row in range(rows):
        clear(sums.table, row * sums.table.shape[1], near << SHIFT)
    return sums


@inlined
def sum_at(sums: Sums, row: int, rank: int) -> float:
    block = rank >> SHIFT
    if row >= len(sums.table) or block >= len(sums.slots) - 1 or peek(sums.slots, block) < 0:
        return 0.0
    at = row * sums.table.shape[1] + (peek(sums.slots, block) << SHIFT) + (rank & (BLOCK - 1))
    return max(peek(sums.table, at), np.float32(0))  # type: ignore[return-value]


@inlined
def top_of(sums: Sums, row: int) -> float:
    top, start = splat(0.0), row * sums.table.shape[1]
    for at in range(0, sums.slots[-1] << SHIFT if row < len(sums.table) else 0, LANES):
        top = larger(top, load(sums.table, start + at))
    return largest(top)  # type: ignore[no-any-return]


@inlined
def column_of(sums: Sums, rank: int) -> int:
    """Return a rank's column, for which its block may have to take a slot."""
    block = rank >> SHIFT
    if peek(sums.slots, block) < 0:
        sums.slots[block] = sums.slots[-1]
        sums.slots[-1] += 1
        for row in range(len(sums.table)):
            clear(sums.table, row * sums.table.shape[1] + (sums.slots[block] << SHIFT), BLOCK)
    return (peek(sums.slots, block) << SHIFT) + (rank & (BLOCK - 1))  # type: ignore[no-any-return]
