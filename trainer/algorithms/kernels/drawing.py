"""Random draws of ratings, and random orders."""

import numpy as np

from penchant.arrays import Keys
from penchant.model.vectors import inlined, kernel
from penchant.trainer.algorithms.kernels.random import RandomState, below, random_state

# This many counts fit in the first-level cache.
_STRETCH = 4096


@kernel
def shuffled(counts: Keys, random: RandomState) -> Keys:
    """Return each index as many times as its count, in random order."""
    order, size = np.empty(counts.sum(), np.int32), 0
    for index in range(len(counts)):
        for _ in range(counts[index]):
            other = below(random, size + 1)
            order[size] = order[other]
            order[other] = index
            size += 1
    return order


@kernel
def one_of_each(rows: Keys, count: int, random: RandomState) -> Keys:
    """Return, for each of `count` rows that occurs, one of its places in `rows`. All are equally likely."""
    chosen, met = np.empty(count, np.int32), np.zeros(count, np.int32)
    for n in range(len(rows)):
        met[rows[n]] += 1
        if below(random, met[rows[n]]) == 0:
            chosen[rows[n]] = n
    return chosen[met > 0]


def draw_counts(size: int, draws: int, random: np.random.Generator) -> Keys:
    """Return how often each of `size` indices comes up in `draws` draws with replacement."""
    starts = np.arange(0, size, _STRETCH)
    shares = np.diff(starts, append=size) / size
    counts = np.zeros(size, np.int32)
    _draw_within(counts, random.multinomial(draws, shares), random_state(random))
    return counts


@inlined
def _draw_within(counts: Keys, draws: np.ndarray, random: RandomState) -> None:
    for stretch in range(len(draws)):
        part = counts[stretch * _STRETCH : (stretch + 1) * _STRETCH]
        for _ in range(draws[stretch]):
            part[np.uint32(below(random, len(part)))] += 1
