"""The hints: what having a rating with another row says about a row, whatever the stars."""

import numpy as np

from penchant.arrays import Floats
from penchant.model.vectors import LANES, add_scaled, inlined, load, peek, splat, store
from penchant.trainer.algorithms.kernels.random import RandomState, below
from penchant.trainer.algorithms.matrix import Grouped, ask_ahead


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
                if lane == 0:
                    ask_ahead(residuals, raters, n)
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
            ask_ahead(hints, ratings, n)
            add_scaled(means, row * width, shares[row], hints, peek(ratings.others, n) * width, width)
