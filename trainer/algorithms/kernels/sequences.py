"""Which items people picked soon after one another: rows of X'WX and X'WY.

A row of X has the `recency` weights of a person's events before one of theirs, and Y has that one's item.
Neither is ever made, since each product is a sum over pairs of events that lie near each other.
"""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys, Mask, Offsets
from penchant.model.kernels.sparse import SparseRows
from penchant.model.kernels.vectors import inlined, kernel, peek, poke, prefetch
from penchant.model.recency import LEAST_WEIGHT, WINDOW, instant
from penchant.trainer.algorithms.kernels.cooccurrence import Support, keep_strongest, selection_for

# An event's row: its weight in X while it is the last, its weight in W times Y, its instant's factor on
# earlier events, the sum of W over later events times the square of how far it has faded by then.
_SOURCE, _TARGET, _FACTOR, _LATER = range(4)


class Timeline(NamedTuple):
    """Dated events by user and time."""

    ranks: Keys
    strengths: Floats
    weights: Floats  # W
    begins_user: Mask  # these two have one more entry, which is true
    begins_instant: Mask


@kernel
def event_rows(timeline: Timeline, decay: float) -> Floats:
    rows, end, later = np.zeros((len(timeline.ranks), 4), np.float32), len(timeline.ranks), 0.0
    while end:
        start = end - 1
        while not timeline.begins_instant[start]:
            start -= 1
        (weight, factor), is_import = instant(end - start, decay), end - start > WINDOW
        later, own = 0.0 if timeline.begins_user[end] else later, 0.0
        for n in range(start, start if is_import else end):
            rows[n, _SOURCE], rows[n, _FACTOR], rows[n, _LATER] = (
                weight * timeline.strengths[n],
                factor,
                later,
            )
            rows[n, _TARGET] = timeline.weights[n] * timeline.strengths[n]
            own += timeline.weights[n]
        end, later = start, 0.0 if is_import else own + later * factor**2
    return rows


@inlined
def _add(sums: Floats, touched: Keys, found: int, rank: int, weight: float) -> int:
    """`sums` has X'WY, the number of people and half of X'WX for each rank."""
    poke(touched, found, np.int32(rank))
    found += int(peek(sums, 4 * rank + 1) == 0)
    poke(sums, 4 * rank, peek(sums, 4 * rank) + np.float32(weight))
    poke(sums, 4 * rank + 1, peek(sums, 4 * rank + 1) + np.float32(1))
    return found


@inlined
def _add_event(
    sums: Floats, touched: Keys, found: int, timeline: Timeline, rows: Floats, event: int, backward: float
) -> int:
    ranks, begins_user, begins_instant = timeline.ranks, timeline.begins_user, timeline.begins_instant
    source, other = rows[event, _SOURCE], event + 1
    while not begins_instant[other]:
        sums[ranks[other], 2] += rows[event, _LATER] * source * rows[other, _SOURCE]
        other += 1
    faded = next_faded = np.float32(1)
    while not begins_user[other] and other - event <= 2 * WINDOW:
        if begins_instant[other]:
            faded, next_faded = next_faded, next_faded * rows[other, _FACTOR]
            if faded < LEAST_WEIGHT or not next_faded:
                break
        found = _add(sums, touched, found, ranks[other], source * faded * rows[other, _TARGET])
        sums[ranks[other], 2] += rows[other, _LATER] * source * next_faded * rows[other, _SOURCE]
        other += 1
    other, faded = event, np.float32(1)
    while backward and not begins_instant[other]:
        other -= 1
    while backward and faded >= LEAST_WEIGHT and not begins_user[other] and rows[other - 1, _FACTOR]:
        other -= 1
        found = _add(
            sums, touched, found, ranks[other], backward * rows[other, _SOURCE] * faded * rows[event, _TARGET]
        )
        faded *= rows[other, _FACTOR] if begins_instant[other] else np.float32(1)
    return found


@kernel
def sequence_rows(
    timeline: Timeline,
    rows: Floats,
    by_rank: SparseRows,
    head: int,
    room: Offsets,
    backward: float,
    penalty: float,
) -> tuple[Floats, Floats, Support, Offsets, Keys, Floats, Support]:
    """Return X'WX, X'WY and its support among the first `head` ranks, and then all other links.

    Those are X'WY[i, j] / (X'WX[i, i] + penalty), at most `room[i]` for each rank: how many it has, and
    the links. X'WY gains `backward` times its transpose, and the result is scaled to the same sum.
    """
    count, size, most = len(room), room.sum(), room.max()
    gram, products = np.zeros((head, head), np.float32), np.zeros((head, head), np.float32)
    support = np.zeros((head, head), np.uint8)
    sizes, targets = np.zeros(count, np.int64), np.empty(size, np.int32)
    weights, supports = np.empty(size, np.float32), np.empty(size, np.uint8)
    sums, selection = np.zeros((count, 4), np.float32), selection_for(max(count + 1, most))
    touched, kept, size = np.empty(count + 1, np.int32), np.empty(most, np.int32), 0
    for rank in range(count):
        found, own, tail = 0, 0.0, 0
        for n in range(by_rank.offsets[rank], by_rank.offsets[rank + 1]):
            event, coming = by_rank.columns[n], by_rank.columns[min(n + 2, len(by_rank.columns) - 1)]
            prefetch(rows, 4 * coming)
            prefetch(timeline.ranks, coming)
            if rows[event, _SOURCE] and (rank < head or room[rank]):
                own += rows[event, _LATER] * rows[event, _SOURCE] ** 2
                found = _add_event(sums, touched, found, timeline, rows, event, backward)
        for other in touched[:found]:
            if rank < head and other < head:
                products[rank, other], support[rank, other] = (
                    sums[other, 0] / (1 + backward),
                    min(sums[other, 1], 255),
                )
            elif sums[other, 0] > 0:
                selection.keys[tail], selection.strengths[tail], tail = other, sums[other, 0], tail + 1
        strongest = kept[: min(room[rank], tail)]
        if len(strongest):
            keep_strongest(strongest, selection, tail)
        for other in strongest:
            if other >= 0:
                targets[size], supports[size] = other, min(sums[other, 1], 255)
                weights[size] = sums[other, 0] / (1 + backward) / (own + penalty)
                sizes[rank], size = sizes[rank] + 1, size + 1
        for other in touched[:found]:
            sums[other, 0] = sums[other, 1] = 0
        for other in range(head if rank < head else 0):
            gram[rank, other], sums[other, 2] = own / 2 if other == rank else sums[other, 2], 0
    for rank in range(head):
        for other in range(rank + 1):
            gram[rank, other] = gram[other, rank] = gram[rank, other] + gram[other, rank]
    return gram, products, support, sizes, targets[:size], weights[:size], supports[:size]
