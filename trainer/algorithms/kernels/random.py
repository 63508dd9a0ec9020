"""Random numbers, orders and draws from explicit state, so that a seed gives one model on any threads."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import Keys
from penchant.model.kernels.vectors import inlined, kernel

RandomState: TypeAlias = NDArray[np.uint64]

# This many counts fit in the first-level cache.
_STRETCH = 4096


def random_state(random: np.random.Generator) -> RandomState:
    return random.integers(0, 1 << 63, 1, np.uint64)


@inlined
def _next(state: RandomState) -> np.uint64:
    """Return the upper 32 bits of a 64-bit linear congruential generator (Knuth's constants)."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state[0] >> np.uint64(32)  # type: ignore[no-any-return]


@inlined
def below(state: RandomState, bound: int) -> int:
    return np.int64(_next(state) * np.uint64(bound) >> np.uint64(32))  # type: ignore[return-value]


@inlined
def uniform(state: RandomState) -> float:
    return np.float32(_next(state)) * np.float32(2.0**-32)  # type: ignore[return-value]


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
    """Return, for each of `count` rows that occurs, one of its indices in `rows`. All are equally likely."""
    chosen, occurrences = np.empty(count, np.int32), np.zeros(count, np.int32)
    for n in range(len(rows)):
        occurrences[rows[n]] += 1
        if below(random, occurrences[rows[n]]) == 0:
            chosen[rows[n]] = n
    return chosen[occurrences > 0]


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
