"""The users' or the items' rows as separate ridge regressions, which sampling and evolution both solve."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats
from penchant.model.kernels.quadratic import add_ratings, set_prior, unwhiten
from penchant.model.kernels.sparse import SparseRows, prefetch_ahead
from penchant.model.kernels.vectors import LANES, add_scaled, dot, inlined, load, peek, poke, store
from penchant.trainer.algorithms.kernels.random import RandomState, below


class RowRegressions(NamedTuple):
    """Rows, each with the loss Σ w (r - x·other)² + (x - mean)' precision (x - mean).

    A rating's w is its count in the sample, times the other row's precision weight, times its row's scale.
    """

    ratings: SparseRows
    others: Floats
    precision_weights: Floats
    scales: Floats
    means: Floats
    precision: Floats
    free: Floats  # 1 in the columns that are learned, 0 in those that stay at the mean
    errors: Floats  # takes each new row's Σ w (r - x·other)², without the row's own scale


@inlined
def weight_of(regressions: RowRegressions, n: int) -> float:
    ratings, of_others = regressions.ratings, regressions.precision_weights
    return peek(ratings.weights, n) * peek(of_others, peek(ratings.columns, n))  # type: ignore[no-any-return]


@inlined
def build_quadratic(quadratic: Floats, weights: Floats, regressions: RowRegressions, row: int) -> None:
    """Write a row's quadratic. `weights` is scratch space, and its length is the ratings taken at a time."""
    ratings, others, width = regressions.ratings, regressions.others, regressions.others.shape[1]
    set_prior(quadratic, regressions.precision, 0, regressions.means, row * width)
    end = ratings.offsets[row + 1]
    for first in range(ratings.offsets[row], end, len(weights)):
        last = min(first + len(weights), end)
        for n in range(first, last):
            prefetch_ahead(others, ratings, n)
            poke(weights, n - first, regressions.scales[row] * weight_of(regressions, n))
        add_ratings(
            quadratic, others, ratings.columns[first:last], ratings.values[first:last], weights, width, 0
        )


@inlined
def finish_row(
    quadratic: Floats,
    factors: Floats,
    regressions: RowRegressions,
    row: int,
    noise_scale: float,
    normals: Floats,
    random: RandomState,
) -> None:
    """Turn the whitened point in a row into factors, with noise from a random stretch of `normals`."""
    width = factors.shape[1]
    add_scaled(factors, row * width, noise_scale, normals, below(random, len(normals) - width), width)
    unwhiten(quadratic, factors, row * width)
    for lane in range(0, width, LANES):
        mean = load(regressions.means, row * width + lane)
        store(
            factors,
            row * width + lane,
            mean + load(regressions.free, lane) * (load(factors, row * width + lane) - mean),
        )


@inlined
def measure_row(factors: Floats, regressions: RowRegressions, row: int) -> None:
    """Write a row's entry of `errors`, while the other rows are still in the cache."""
    ratings, width, loss = regressions.ratings, factors.shape[1], np.float32(0)
    for n in range(ratings.offsets[row], ratings.offsets[row + 1]):
        other = peek(ratings.columns, n) * width
        error = peek(ratings.values, n) - dot(factors, row * width, regressions.others, other, width)
        loss += weight_of(regressions, n) * error * error
    regressions.errors[row] = loss
