"""Gibbs steps: draw each row, and each hint, from its distribution given all the others."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats
from penchant.model.quadratic import add_ratings, set_prior, unwhiten, whiten
from penchant.model.vectors import LANES, add_scaled, dot, inlined, kernel, load, peek, splat, store
from trainer.kernels.random import RandomState, below
from trainer.matrix import Grouped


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


@inlined
def pose_row(quadratic: Floats, weights: Floats, problems: RowProblems, row: int) -> None:
    """Write a row's quadratic. `weights` is scratch space."""
    ratings, others, trust, scales, means, precision, _ = problems
    first, last, width = ratings.offsets[row], ratings.offsets[row + 1], others.shape[1]
    for n in range(first, last):
        weights[n - first] = scales[row] * peek(ratings.weights, n) * peek(trust, peek(ratings.others, n))
    set_prior(quadratic, precision, 0, means, row * width)
    add_ratings(quadratic, others, ratings.others[first:last], ratings.values[first:last], weights, width, 0)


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


@kernel
def sample_rows(
    factors: Floats, problems: RowProblems, heats: Floats, normals: Floats, random: RandomState
) -> None:
    """Draw each row from N(A⁻¹b, heat² A⁻¹)."""
    width = factors.shape[1]
    quadratic, weights = (
        np.empty((width + 1, width), np.float32),
        np.empty(problems.ratings.longest, np.float32),
    )
    for row in range(len(factors)):
        pose_row(quadratic, weights, problems, row)
        whiten(quadratic, factors, row * width)
        place_row(quadratic, factors, problems, row, heats[row], normals, random)


@inlined
def squared_errors(errors: Floats, factors: Floats, ratings: Grouped, others: Floats, trust: Floats) -> None:
    """Write each row's sum of squared errors, weighted by count and by the other row's trust."""
    width = factors.shape[1]
    for row in range(len(factors)):
        loss = np.float32(0)
        for n in range(ratings.offsets[row], ratings.offsets[row + 1]):
            other = peek(ratings.others, n)
            error = peek(ratings.values, n) - dot(factors, row * width, others, other * width, width)
            loss += peek(ratings.weights, n) * peek(trust, other) * error * error
        errors[row] = loss


@inlined
def sample_hints(
    hints: Floats,
    residuals: Floats,
    raters: Grouped,
    shares: Floats,
    trust: Floats,
    penalty: float,
    noise: Floats,
    random: RandomState,
) -> None:
    """Redraw each hint y in the regression row = Σ share y + residual, and keep the residuals in step.

    With s a rater's share and t their trust, y has mean Σ t s (residual + s y) / p, where
    p = penalty + Σ t s², and scatters as a row of `noise` over √p.
    """
    width = hints.shape[1]
    for hint in range(len(hints)):
        first, last = raters.offsets[hint], raters.offsets[hint + 1]
        noise_at = below(random, len(noise)) * width
        for lane in range(0, width, LANES):
            pull, precision = splat(0.0), np.float32(penalty)
            for n in range(first, last):
                row = peek(raters.others, n)
                weight = peek(trust, row) * peek(shares, row)
                pull += splat(weight) * load(residuals, row * width + lane)
                precision += weight * peek(shares, row)
            old = load(hints, hint * width + lane)
            step = splat(1 / precision) * (pull - splat(penalty) * old)
            step += splat(1 / np.sqrt(precision)) * load(noise, noise_at + lane)
            store(hints, hint * width + lane, old + step)
            for n in range(first, last):
                at = peek(raters.others, n) * width + lane
                store(residuals, at, load(residuals, at) - splat(peek(shares, peek(raters.others, n))) * step)


@inlined
def add_hints(means: Floats, ratings: Grouped, shares: Floats, hints: Floats) -> None:
    """Add to each row its share of the hint of every other row that it has a rating with."""
    width = means.shape[1]
    for row in range(len(means)):
        for n in range(ratings.offsets[row], ratings.offsets[row + 1]):
            add_scaled(means, row * width, shares[row], hints, peek(ratings.others, n) * width, width)
