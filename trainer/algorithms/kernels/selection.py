"""The strongest few of many candidates, in no order, and in time that is linear in the candidates."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.model.heap import offer, reset
from penchant.model.vectors import inlined, kernel, peek, poke

# Positive floats sort as their bits do. Without these last ones, a bucket is a sixteenth of an octave.
_DROPPED_BITS = 19


class Candidates(NamedTuple):
    """Keys and their strengths, which are not negative, and scratch space."""

    keys: Keys
    strengths: Floats
    bits: Keys  # the strengths' memory
    tallies: Keys  # zeros between calls
    scores: np.ndarray


@kernel
def room_for(count: int) -> Candidates:
    strengths, tallies = np.empty(count, np.float32), np.zeros(1 << (32 - _DROPPED_BITS), np.int32)
    return Candidates(
        np.empty(count, np.int32), strengths, strengths.view(np.int32), tallies, np.empty(count)
    )


@inlined
def _bucket(candidates: Candidates, n: int) -> int:
    return np.int64(np.uint32(peek(candidates.bits, n)) >> _DROPPED_BITS)  # type: ignore[return-value]


@inlined
def keep_strongest(kept: Keys, candidates: Candidates, count: int) -> None:
    """Fill `kept` from the first `count` candidates, and then with -1. On a tie the lower key wins.

    Whole buckets are taken for as long as they fit, and only the next one goes through a heap.
    """
    tallies, lowest, highest = candidates.tallies, len(candidates.tallies), 0
    for n in range(count):
        bucket = _bucket(candidates, n)
        poke(tallies, bucket, peek(tallies, bucket) + 1)
        lowest, highest = min(lowest, bucket), max(highest, bucket)
    edge, above = highest, 0
    while edge >= lowest and above + tallies[edge] <= len(kept):
        edge, above = edge - 1, above + tallies[edge]
    tallies[lowest : highest + 1] = 0
    scores, contested, taken = candidates.scores[: len(kept) - above], kept[above:], 0
    reset(scores, contested)
    for n in range(count):
        bucket = _bucket(candidates, n)
        if bucket > edge:
            kept[taken] = candidates.keys[n]
            taken += 1
        elif bucket == edge and above < len(kept):
            offer(scores, contested, np.float64(candidates.strengths[n]), candidates.keys[n])
