"""One side's rows as separate problems, which sampling and evolution both solve."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats
from penchant.model.quadratic import add_ratings, set_prior, unwhiten
from penchant.model.vectors import LANES, add_scaled, dot, inlined, load, peek, poke, store
from penchant.trainer.algorithms.kernels.random import RandomState, below
from penchant.trainer.algorithms.matrix import Grouped, ask_ahead


class RowProblems(NamedTuple):
    """One side's rows, each with the loss Σ w (r - x·other)² + (x - mean)' precision (x - mean).

    A rating's w is its count in the sample, times the trust in the other row, times the row's own scale.
    """

    ratings: Grouped
    others: Floats
    trust: Floats
    scales: Floats
    means: Floats
    precision: Floats
    free: Floats  # 1 in the columns that are learned, 0 in those that stay at the mean
    errors: Floats  # takes each new row's Σ w (r - x·other)², without the row's own scale


@inlined
def weight_of(problems: RowProblems, n: int) -> float:
    return peek(problems.ratings.weights, n) * peek(problems.trust, peek(problems.ratings.others, n))  # type: ignore[no-any-return]


@inlined
def pose_row(quadratic: Floats, weights: Floats, problems: RowProblems, row: int) -> None:
    """Write a row's quadratic. `weights` is scratch space, and its length is the ratings taken at a time."""
    ratings, others, width = problems.ratings, problems.others, problems.others.shape[1]
    set_prior(quadratic, problems.precision, 0, problems.means, row * width)
    end = ratings.offsets[row + 1]
    for first in range(ratings.offsets[row], end, len(weights)):
        last = min(first + len(weights), end)
        for n in range(first, last):
            ask_ahead(others, ratings, n)
            poke(weights, n - first, problems.scales[row] * weight_of(problems, n))
        add_ratings(
            quadratic, others, ratings.others[first:last], ratings.values[first:last], weights, width, 0
        )


@inlined
def place_row(
    quadratic: Floats,
    factors: Floats,
    problems: RowProblems,
    row: int,
    heat: float,
    normals: Floats,
    random: RandomState,
) -> None:
    """Turn the whitened point in a row into factors, with noise from a random stretch of `normals`."""
    width = factors.shape[1]
    add_scaled(factors, row * width, heat, normals, below(random, len(normals) - width), width)
    unwhiten(quadratic, factors, row * width)
    for lane in range(0, width, LANES):
        mean = load(problems.means, row * width + lane)
        store(
            factors,
            row * width + lane,
            mean + load(problems.free, lane) * (load(factors, row * width + lane) - mean),
        )


@inlined
def measure_row(factors: Floats, problems: RowProblems, row: int) -> None:
    """Write a row's entry of `errors`, while the other side's rows are still in the cache."""
    ratings, width, loss = problems.ratings, factors.shape[1], np.float32(0)
    for n in range(ratings.offsets[row], ratings.offsets[row + 1]):
        other = peek(ratings.others, n) * width
        error = peek(ratings.values, n) - dot(factors, row * width, problems.others, other, width)
        loss += weight_of(problems, n) * error * error
    problems.errors[row] = loss
