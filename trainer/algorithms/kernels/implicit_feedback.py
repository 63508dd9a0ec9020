"""Implicit factors, as in SVD++: what a rating says about a row by being there, whatever its value."""

import numpy as np

from penchant.arrays import Floats
from penchant.model.kernels.sparse import SparseRows, prefetch_ahead
from penchant.model.kernels.vectors import LANES, add_scaled, inlined, load, peek, splat, store
from penchant.trainer.algorithms.kernels.random import RandomState, below


@inlined
def sample_implicit_factors(
    implicit_factors: Floats,
    residuals: Floats,
    raters: SparseRows,
    normalisers: Floats,
    precision_weights: Floats,
    penalty: float,
    noise: Floats,
    random: RandomState,
) -> None:
    """Redraw each implicit vector y in the regression row = Σ s y + residual, and keep the residuals in step.

    With s a rater's normaliser and t their precision weight, y has mean Σ t s (residual + s y) / p, where
    p = penalty + Σ t s², and scatters as a row of `noise` over √p.
    """
    width = implicit_factors.shape[1]
    for other in range(len(implicit_factors)):
        first, last = raters.offsets[other], raters.offsets[other + 1]
        noise_at = below(random, len(noise)) * width
        for lane in range(0, width, LANES):
            weighted, precision = splat(0.0), np.float32(penalty)
            for n in range(first, last):
                if lane == 0:
                    prefetch_ahead(residuals, raters, n)
                row = peek(raters.columns, n)
                weight = peek(precision_weights, row) * peek(normalisers, row)
                weighted += splat(weight) * load(residuals, row * width + lane)
                precision += weight * peek(normalisers, row)
            old = load(implicit_factors, other * width + lane)
            step = splat(1 / precision) * (weighted - splat(penalty) * old)
            step += splat(1 / np.sqrt(precision)) * load(noise, noise_at + lane)
            store(implicit_factors, other * width + lane, old + step)
            for n in range(first, last):
                at = peek(raters.columns, n) * width + lane
                store(
                    residuals,
                    at,
                    load(residuals, at) - splat(peek(normalisers, peek(raters.columns, n))) * step,
                )


@inlined
def add_implicit_factors(
    means: Floats, ratings: SparseRows, normalisers: Floats, implicit_factors: Floats
) -> None:
    """Add to each row its normaliser times the implicit factors of every row that it has a rating with."""
    width = means.shape[1]
    for row in range(len(means)):
        for n in range(ratings.offsets[row], ratings.offsets[row + 1]):
            prefetch_ahead(implicit_factors, ratings, n)
            add_scaled(
                means,
                row * width,
                normalisers[row],
                implicit_factors,
                peek(ratings.columns, n) * width,
                width,
            )
