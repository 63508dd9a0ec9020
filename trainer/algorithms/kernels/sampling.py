"""The Gibbs step for rows: draw each from its distribution given all the others."""

import numpy as np

from penchant.arrays import Floats
from penchant.model.kernels.quadratic import CHUNK, whiten
from penchant.model.kernels.sparse import prefetch_ahead
from penchant.model.kernels.vectors import (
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
from penchant.trainer.algorithms.kernels.rows import (
    RowRegressions,
    build_quadratic,
    finish_row,
    measure_row,
    weight_of,
)

# Up to this many ratings for each column, updates are quicker than factoring the row's quadratic.
_FEW = 0.44


def sample_rows(
    factors: Floats, regressions: RowRegressions, noise_scales: Floats, normals: Floats, random: RandomState
) -> None:
    """Draw each row from N(A⁻¹b, noise scale² A⁻¹)."""
    width = factors.shape[1]
    _sample_rows(
        factors,
        regressions,
        _prior_root(regressions),
        aligned_zeros(width + 1, width),
        noise_scales,
        normals,
        random,
    )


@kernel
def _sample_rows(
    factors: Floats,
    regressions: RowRegressions,
    root: Floats,
    scratch: Floats,
    noise_scales: Floats,
    normals: Floats,
    random: RandomState,
) -> None:
    width, offsets, weights = factors.shape[1], regressions.ratings.offsets, np.empty(CHUNK, np.float32)
    for row in range(len(factors)):
        if offsets[row + 1] - offsets[row] <= _FEW * width:
            _draw_by_updates(scratch, factors, regressions, root, row, noise_scales[row], normals, random)
        else:
            build_quadratic(scratch, weights, regressions, row)
            whiten(scratch, factors, row * width)
            finish_row(scratch, factors, regressions, row, noise_scales[row], normals, random)
        measure_row(factors, regressions, row)


def _prior_root(regressions: RowRegressions) -> Floats:
    """Return the symmetric square root of the precision's inverse, with zeros for the constant columns."""
    free, root = (
        np.ix_(regressions.free > 0, regressions.free > 0),
        aligned_zeros(*regressions.precision.shape),
    )
    values, vectors = np.linalg.eigh(regressions.precision[free].astype(np.float64))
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
    regressions: RowRegressions,
    root: Floats,
    row: int,
    noise_scale: float,
    normals: Floats,
    random: RandomState,
) -> None:
    """Draw a row from its prior, and correct it by one noisy rating after another, as a Kalman filter does.

    With x = mean + root y, the prior of y is white, and a rating measures y along u = root other.
    Its gain is what the earlier ratings leave of u. The time grows with the square of the ratings.
    """
    ratings, others, width = regressions.ratings, regressions.others, factors.shape[1]
    first, at = ratings.offsets[row], below(random, len(normals) - 2 * width)
    y, u, inverses, gains = 0, width, 2 * width, 3 * width
    clear(scratch, y, width)
    add_scaled(scratch, y, noise_scale, normals, at, width)
    for n in range(ratings.offsets[row + 1] - first):
        prefetch_ahead(others, ratings, first + n)
        other, gain = peek(ratings.columns, first + n) * width, gains + n * width
        weight = regressions.scales[row] * weight_of(regressions, first + n)
        clear(scratch, u, width)
        _add_product(scratch, u, root, others, other)
        copy(scratch, gain, scratch, u, width)
        for earlier in range(n):
            share = peek(scratch, inverses + earlier) * dot(
                scratch, gains + earlier * width, scratch, u, width
            )
            add_scaled(scratch, gain, -share, scratch, gains + earlier * width, width)
        miss = peek(ratings.values, first + n) - dot(regressions.means, row * width, others, other, width)
        miss -= dot(scratch, y, scratch, u, width)
        noise = np.sqrt(weight) * noise_scale * peek(normals, at + width + n)
        inverse = np.float32(1) / (np.float32(1) + weight * dot(scratch, gain, scratch, u, width))
        poke(scratch, inverses + n, weight * inverse)
        add_scaled(scratch, y, (weight * miss + noise) * inverse, scratch, gain, width)
    copy(factors, row * width, regressions.means, row * width, width)
    _add_product(factors, row * width, root, scratch, y)
