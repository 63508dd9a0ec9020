"""Who met what together: rows of X'WX, and the strongest links of each item."""

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import Floats, Keys, Offsets
from penchant.model.vectors import inlined, kernel, peek, poke, prefetch
from penchant.trainer.algorithms.kernels.selection import keep_strongest, room_for
from penchant.trainer.algorithms.matrix import Grouped

Support = NDArray[np.uint8]

# A tail item is linked through at most this many of each person's items, the most popular ones,
# which keeps the time linear in the data.
_SHELF = 600


@inlined
def _add_shelf(sums: Floats, by_user: Grouped, first: int, last: int, weight: float) -> None:
    """Add part of one person's items to `sums`, which has a weight and a count of people for each place."""
    for n in range(first, last):
        place = np.uint32(peek(by_user.others, n))
        sums[place, 0] += weight * peek(by_user.values, n)
        sums[place, 1] += np.float32(1)


@inlined
def _ask_ahead(by_user: Grouped, by_place: Grouped, n: int) -> None:
    """Start to load the items of the people who come next. Waiting for them takes most of the time."""
    last = len(by_place.others) - 1
    prefetch(by_user.offsets, by_place.others[min(n + 8, last)])
    first = by_user.offsets[by_place.others[min(n + 4, last)]]
    for at in range(first, first + 48, 16):
        prefetch(by_user.others, at)
        prefetch(by_user.values, at)


@kernel
def head_gram(by_user: Grouped, by_place: Grouped, head: int) -> tuple[Floats, Support]:
    """Return X'WX among the first `head` places, and the number of people behind each entry."""
    gram, support = np.empty((head, head), np.float32), np.empty((head, head), np.uint8)
    sums, taken = np.zeros((head, 2), np.float32), np.zeros(len(by_user.offsets), np.int64)
    for place in range(head):
        for n in range(by_place.offsets[place], by_place.offsets[place + 1]):
            _ask_ahead(by_user, by_place, n)
            user = by_place.others[n]
            # A person's places are in order, so those up to this one come first.
            taken[user] += 1
            first = by_user.offsets[user]
            _add_shelf(sums, by_user, first, first + taken[user], by_place.weights[n] * by_place.values[n])
        for other in range(place + 1):
            gram[place, other] = gram[other, place] = sums[other, 0]
            support[place, other] = support[other, place] = min(sums[other, 1], 255)
            sums[other, 0] = sums[other, 1] = 0
    return gram, support


@kernel
def head_links(inverse: Floats, support: Support, keep: int) -> tuple[Keys, Floats, Support]:
    """Return each row's `keep` largest weights B[i, j] = -P[i, j] / P[j, j], by absolute value."""
    head = len(inverse)
    targets, weights = np.empty((head, keep), np.int32), np.empty((head, keep), np.float32)
    people, candidates, scales = np.empty((head, keep), np.uint8), room_for(head), np.empty(head, np.float32)
    for place in range(head):
        scales[place] = -1 / inverse[place, place]
    for place in range(head):
        kept = targets[place]
        for n in range(head - 1):
            other = n + (n >= place)
            poke(candidates.keys, n, other)
            poke(candidates.strengths, n, abs(peek(inverse, place * head + other) * peek(scales, other)))
        keep_strongest(kept, candidates, head - 1)
        for n in range(keep):
            weights[place, n], people[place, n] = (
                inverse[place, kept[n]] * scales[kept[n]],
                support[place, kept[n]],
            )
    return targets, weights, people


@kernel
def tail_links(
    by_user: Grouped, by_place: Grouped, head: int, room: Offsets, penalty: float
) -> tuple[Offsets, Keys, Floats, Support]:
    """Link each place from `head` on to at most `room[place]` others, with G[i, j] / (G[i, i] + penalty).

    Returns how many links each of those places has, and the links.
    """
    count, size, most = len(room), 0, 0
    for place in range(head, count):
        size, most = size + room[place], max(most, room[place])
    sizes, targets = np.zeros(count - head, np.int64), np.empty(size, np.int32)
    weights, people = np.empty(size, np.float32), np.empty(size, np.uint8)
    sums, candidates = np.zeros((count, 2), np.float32), room_for(max(count + 1, most))
    touched, kept, size = candidates.keys, np.empty(most, np.int32), 0
    for place in range(head, count):
        if room[place] == 0:
            continue
        # With a count of one, the place passes for found already, and is no candidate.
        found, own, sums[place, 1] = 0, penalty, 1
        for n in range(by_place.offsets[place], by_place.offsets[place + 1]):
            _ask_ahead(by_user, by_place, n)
            user, weight = by_place.others[n], by_place.weights[n] * by_place.values[n]
            own += weight * by_place.values[n]
            first = by_user.offsets[user]
            last = min(by_user.offsets[user + 1], first + _SHELF)
            for m in range(first, last):
                poke(touched, found, peek(by_user.others, m))
                found += peek(sums, 2 * peek(by_user.others, m) + 1) == 0
            _add_shelf(sums, by_user, first, last, weight)
        for n in range(found):
            poke(candidates.strengths, n, peek(sums, 2 * peek(touched, n)))
        keep_strongest(kept[: room[place]], candidates, found)
        for other in kept[: room[place]]:
            if other >= 0:
                targets[size], weights[size], people[size] = (
                    other,
                    sums[other, 0] / own,
                    min(sums[other, 1], 255),
                )
                sizes[place - head] += 1
                size += 1
        for n in range(found):
            at = 2 * peek(touched, n)
            poke(sums, at, 0.0)
            poke(sums, at + 1, 0.0)
        sums[place, 0] = sums[place, 1] = 0
    return sizes, targets[:size], weights[:size], people[:size]
