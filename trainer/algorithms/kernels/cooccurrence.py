"""Which items the same users interacted with: rows of X'WX, and the strongest links of each item."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import Floats, Keys, Offsets
from penchant.model.kernels.heap import offer, reset
from penchant.model.kernels.sparse import SparseRows
from penchant.model.kernels.vectors import inlined, kernel, peek, poke, prefetch

Support = NDArray[np.uint8]

# A tail item is linked through at most this many of each person's items, the most popular ones,
# which keeps the time linear in the data.
_MOST_ITEMS_A_USER = 600
# Positive floats sort as their bits do. Without these last ones, a bucket is a sixteenth of an octave.
_DROPPED_BITS = 19


@inlined
def _add_items(sums: Floats, by_user: SparseRows, first: int, last: int, weight: float) -> None:
    """Add part of one person's items to `sums`, which has a weight and a count of people for each rank."""
    for n in range(first, last):
        rank = np.uint32(peek(by_user.columns, n))
        sums[rank, 0] += weight * peek(by_user.values, n)
        sums[rank, 1] += np.float32(1)


@inlined
def _prefetch_ahead(by_user: SparseRows, by_rank: SparseRows, n: int) -> None:
    """Start to load the items of the people who come next. Waiting for them takes most of the time."""
    last = len(by_rank.columns) - 1
    prefetch(by_user.offsets, by_rank.columns[min(n + 8, last)])
    first = by_user.offsets[by_rank.columns[min(n + 4, last)]]
    for at in range(first, first + 48, 16):
        prefetch(by_user.columns, at)
        prefetch(by_user.values, at)


@kernel
def head_gram(by_user: SparseRows, by_rank: SparseRows, head: int) -> tuple[Floats, Support]:
    """Return X'WX among the first `head` ranks, and the number of people behind each entry."""
    gram, support = np.empty((head, head), np.float32), np.empty((head, head), np.uint8)
    sums, taken = np.zeros((head, 2), np.float32), np.zeros(len(by_user.offsets), np.int64)
    for rank in range(head):
        for n in range(by_rank.offsets[rank], by_rank.offsets[rank + 1]):
            _prefetch_ahead(by_user, by_rank, n)
            user = by_rank.columns[n]
            # A person's ranks are in order, so those up to this one come first.
            taken[user] += 1
            first = by_user.offsets[user]
            _add_items(sums, by_user, first, first + taken[user], by_rank.weights[n] * by_rank.values[n])
        for other in range(rank + 1):
            gram[rank, other] = gram[other, rank] = sums[other, 0]
            support[rank, other] = support[other, rank] = min(sums[other, 1], 255)
            sums[other, 0] = sums[other, 1] = 0
    return gram, support


@kernel
def head_links(matrix: Floats, scales: Floats, support: Support, keep: int) -> tuple[Keys, Floats, Support]:
    """Return each row's `keep` largest weights matrix[i, j] scales[j], by absolute value."""
    head = len(matrix)
    targets, weights = np.empty((head, keep), np.int32), np.empty((head, keep), np.float32)
    supports, selection = np.empty((head, keep), np.uint8), selection_for(head)
    for rank in range(head):
        kept = targets[rank]
        for n in range(head - 1):
            other = n + (n >= rank)
            poke(selection.keys, n, other)
            poke(selection.strengths, n, abs(peek(matrix, rank * head + other) * peek(scales, other)))
        keep_strongest(kept, selection, head - 1)
        for n in range(keep):
            weights[rank, n], supports[rank, n] = (
                matrix[rank, kept[n]] * scales[kept[n]],
                support[rank, kept[n]],
            )
    return targets, weights, supports


@kernel
def tail_links(
    by_user: SparseRows, by_rank: SparseRows, head: int, room: Offsets, penalty: float
) -> tuple[Offsets, Keys, Floats, Support]:
    """Link each rank from `head` on to at most `room[rank]` others, with G[i, j] / (G[i, i] + penalty).

    Returns how many links each of those ranks has, and the links.
    """
    count, size, most = len(room), 0, 0
    for rank in range(head, count):
        size, most = size + room[rank], max(most, room[rank])
    sizes, targets = np.zeros(count - head, np.int64), np.empty(size, np.int32)
    weights, supports = np.empty(size, np.float32), np.empty(size, np.uint8)
    sums, selection = np.zeros((count, 2), np.float32), selection_for(max(count + 1, most))
    touched, kept, size = selection.keys, np.empty(most, np.int32), 0
    for rank in range(head, count):
        if room[rank] == 0:
            continue
        # With a count of one, the rank passes for found already, and is not linked to itself.
        found, own, sums[rank, 1] = 0, penalty, 1
        for n in range(by_rank.offsets[rank], by_rank.offsets[rank + 1]):
            _prefetch_ahead(by_user, by_rank, n)
            user, weight = by_rank.columns[n], by_rank.weights[n] * by_rank.values[n]
            own += weight * by_rank.values[n]
            first = by_user.offsets[user]
            last = min(by_user.offsets[user + 1], first + _MOST_ITEMS_A_USER)
            for m in range(first, last):
                poke(touched, found, peek(by_user.columns, m))
                found += peek(sums, 2 * peek(by_user.columns, m) + 1) == 0
            _add_items(sums, by_user, first, last, weight)
        for n in range(found):
            poke(selection.strengths, n, peek(sums, 2 * peek(touched, n)))
        keep_strongest(kept[: room[rank]], selection, found)
        for other in kept[: room[rank]]:
            if other >= 0:
                targets[size], weights[size], supports[size] = (
                    other,
                    sums[other, 0] / own,
                    min(sums[other, 1], 255),
                )
                sizes[rank - head] += 1
                size += 1
        for n in range(found):
            at = 2 * peek(touched, n)
            poke(sums, at, 0.0)
            poke(sums, at + 1, 0.0)
        sums[rank, 0] = sums[rank, 1] = 0
    return sizes, targets[:size], weights[:size], supports[:size]


class Selection(NamedTuple):
    """Keys to choose among, their strengths, which are not negative, and scratch space."""

    keys: Keys
    strengths: Floats
    bits: Keys  # the strengths' memory
    histogram: Keys  # zeros between calls
    scores: np.ndarray


@kernel
def selection_for(count: int) -> Selection:
    strengths, histogram = np.empty(count, np.float32), np.zeros(1 << (32 - _DROPPED_BITS), np.int32)
    return Selection(
        np.empty(count, np.int32), strengths, strengths.view(np.int32), histogram, np.empty(count)
    )


@inlined
def _bucket(selection: Selection, n: int) -> int:
    return np.int64(np.uint32(peek(selection.bits, n)) >> _DROPPED_BITS)  # type: ignore[return-value]


@inlined
def keep_strongest(kept: Keys, selection: Selection, count: int) -> None:
    """Fill `kept` from the first `count` keys, and then with -1. On a tie the lower key wins.

    Whole buckets are taken for as long as they fit, and only the next one goes through a heap.
    """
    histogram, lowest, highest = selection.histogram, len(selection.histogram), 0
    for n in range(count):
        bucket = _bucket(selection, n)
        poke(histogram, bucket, peek(histogram, bucket) + 1)
        lowest, highest = min(lowest, bucket), max(highest, bucket)
    edge, above = highest, 0
    while edge >= lowest and above + histogram[edge] <= len(kept):
        edge, above = edge - 1, above + histogram[edge]
    histogram[lowest : highest + 1] = 0
    scores, contested, taken = selection.scores[: len(kept) - above], kept[above:], 0
    reset(scores, contested)
    for n in range(count):
        bucket = _bucket(selection, n)
        if bucket > edge:
            kept[taken] = selection.keys[n]
            taken += 1
        elif bucket == edge and above < len(kept):
            offer(scores, contested, np.float64(selection.strengths[n]), selection.keys[n])
