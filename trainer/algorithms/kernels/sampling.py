"""The Gibbs step for rows: draw each from its distribution given the other side."""

import numpy as np

from penchant.arrays import Floats
from penchant.model.quadratic import CHUNK, whiten
from penchant.model.vectors import (
    LANES,
    add_scaled,
    aligned_zeros,
    clear,
    copy,
    dot,
    inlined,
    kernel,
    load,
    peek,
    poke,
    splat,
    store,
)
from penchant.trainer.algorithms.kernels.random import RandomState, below
from penchant.trainer.algorithms.kernels.rows import RowProblems, measure_row, place_row, pose_row, weight_of
from penchant.trainer.algorithms.matrix import ask_ahead

# Up to this many ratings for each column, updates are quicker than factoring the row's quadratic.
_FEW = 0.44


def sample_rows(
    factors: Floats, problems: RowProblems, heats: Floats, normals: Floats, random: RandomState
) -> None:
    """Draw each row from N(A⁻¹b, heat² A⁻¹)."""
    width = factors.shape[1]
    _sample_rows(
        factors, problems, _prior_root(problems), aligned_zeros(width + 1, width), heats, normals, random
    )


@kernel
def _sample_rows(
    factors: Floats,
    problems: RowProblems,
    root: Floats,
    scratch: Floats,
    heats: Floats,
    normals: Floats,
    random: RandomState,
) -> None:
    width, offsets, weights = factors.shape[1], problems.ratings.offsets, np.empty(CHUNK, np.float32)
    for row in range(len(factors)):
        if offsets[row + 1] - offsets[row] <= _FEW * width:
            _draw_by_updates(scratch, factors, problems, root, row, heats[row], normals, random)
        else:
            pose_row(scratch, weights, problems, row)
            whiten(scratch, factors, row * width)
            place_row(scratch, factors, problems, row, heats[row], normals, random)
        measure_row(factors, problems, row)


def _prior_root(problems: RowProblems) -> Floats:
    """Return the symmetric square root of the precision's inverse, with zeros for the constant columns."""
    free, root = np.ix_(problems.free > 0, problems.free > 0), aligned_zeros(*problems.precision.shape)
    values, vectors = np.linalg.eigh(problems.precision[free].astype(np.float64))
    root[free] = (vectors / np.sqrt(values)) @ vectors.T
    return root


@inlined
def _add_product(target: Floats, target_at: int, root: Floats, source: Floats, at: int) -> None:
    """target += root @ source"""
    width = len(root)
    for lane in range(0, width, LANES):
        a, b, c, d = load(target, target_at + lane), splat(0.0), splat(0.0), splat(0.0)
        for line in range(0, width, 4):
            a += splat(peek(source, at + line)) * load(root, line * width + lane)
            b += splat(peek(source, at + line + 1)) * load(root, (line + 1) * width + lane)
            c += splat(peek(source, at + line + 2)) * load(root, (line + 2) * width + lane)
            d += splat(peek(source, at + line + 3)) * load(root, (line + 3) * width + lane)
        store(target, target_at + lane, (a + b) + (c + d))


@inlined
def _draw_by_updates(
    scratch: Floats,
    factors: Floats,
    problems: RowProblems,
    root: Floats,
    row: int,
    heat: float,
    normals: Floats,
    random: RandomState,
) -> None:
    """Draw a row from its prior, and correct it by one noisy rating after another, as a Kalman filter does.

    With x = mean + root y, the prior of y is white, and a rating measures y along u = root other.
    Its gain is what the earlier ratings leave of u. The time grows with the square of the ratings.
    """
    ratings, others, width = problems.ratings, problems.others, factors.shape[1]
    first, at = ratings.offsets[row], below(random, len(normals) - 2 * width)
    y, u, inverses, gains = 0, width, 2 * width, 3 * width
    clear(scratch, y, width)
    add_scaled(scratch, y, heat, normals, at, width)
    for n in range(ratings.offsets[row + 1] - first):
        ask_ahead(others, ratings, first + n)
        other, gain = peek(ratings.others, first + n) * width, gains + n * width
        weight = problems.scales[row] * weight_of(problems, first + n)
        clear(scratch, u, width)
        _add_product(scratch, u, root, others, other)
        copy(scratch, gain, scratch, u, width)
        for earlier in range(n):
            share = peek(scratch, inverses + earlier) * dot(
                scratch, gains + earlier * width, scratch, u, width
            )
            add_scaled(scratch, gain, -share, scratch, gains + earlier * width, width)
        miss = peek(ratings.values, first + n) - dot(problems.means, row * width, others, other, width)
        miss -= dot(scratch, y, scratch, u, width)
        noise = np.sqrt(weight) * heat * peek(normals, at + width + n)
        inverse = np.float32(1) / (np.float32(1) + weight * dot(scratch, gain, scratch, u, width))
        poke(scratch, inverses + n, weight * inverse)
        add_scaled(scratch, y, (weight * miss + noise) * inverse, scratch, gain, width)
    copy(factors, row * width, problems.means, row * width, width)
    _add_product(factors, row * width, root, scratch, y)
