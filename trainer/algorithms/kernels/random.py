"""Random numbers from explicit state, so that a seed gives the same model on any number of threads."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from penchant.model.vectors import inlined

RandomState: TypeAlias = NDArray[np.uint64]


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
