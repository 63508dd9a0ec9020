"""The loss of one row of factors while all other rows are fixed: x'Ax - 2b'x.

Fold-in minimises it, posterior sampling draws around its minimum, and evolution searches it.
A quadratic of width W is a (W + 1, W) array: A, of which only the upper triangle counts, above b.
"""

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.model.kernels.vectors import LANES, inlined, load, peek, poke, splat, store

# Ratings are taken this many at a time, so that their factor rows stay in the first-level cache.
CHUNK = 96


@inlined
def _add_to(quadratic: Floats, at: int, vector: float) -> None:
    store(quadratic, at, load(quadratic, at) + vector)


@inlined
def add_ratings(
    quadratic: Floats, factors: Floats, rows: Keys, values: Floats, weights: Floats, stride: int, shift: int
) -> None:
    """A += Σ w v v' and b += Σ w r v, where v starts at `row * stride + shift` in `factors`."""
    width = quadratic.shape[1]
    for first in range(0, len(rows), CHUNK):
        last = min(first + CHUNK, len(rows))
        for column in range(0, width, LANES):
            b = splat(0.0)
            for n in range(first, last):
                v = load(factors, peek(rows, n) * stride + shift + column)
                b += splat(peek(weights, n) * peek(values, n)) * v
            _add_to(quadratic, width * width + column, b)
            # Eight rows of A at a time stay in registers.
            for line in range(0, column + LANES, 8):
                a0 = a1 = a2 = a3 = a4 = a5 = a6 = a7 = splat(0.0)
                for n in range(first, last):
                    at = peek(rows, n) * stride + shift
                    v = splat(peek(weights, n)) * load(factors, at + column)
                    at += line
                    a0 += splat(peek(factors, at)) * v
                    a1 += splat(peek(factors, at + 1)) * v
                    a2 += splat(peek(factors, at + 2)) * v
                    a3 += splat(peek(factors, at + 3)) * v
                    a4 += splat(peek(factors, at + 4)) * v
                    a5 += splat(peek(factors, at + 5)) * v
                    a6 += splat(peek(factors, at + 6)) * v
                    a7 += splat(peek(factors, at + 7)) * v
                at = line * width + column
                _add_to(quadratic, at, a0)
                _add_to(quadratic, at + width, a1)
                _add_to(quadratic, at + 2 * width, a2)
                _add_to(quadratic, at + 3 * width, a3)
                _add_to(quadratic, at + 4 * width, a4)
                _add_to(quadratic, at + 5 * width, a5)
                _add_to(quadratic, at + 6 * width, a6)
                _add_to(quadratic, at + 7 * width, a7)


@inlined
def set_prior(quadratic: Floats, precision: Floats, at: int, mean: Floats, mean_at: int) -> None:
    """Start from the penalty (x - mean)' precision (x - mean)."""
    width = quadratic.shape[1]
    for column in range(0, width, LANES):
        b = splat(0.0)
        for line in range(width):
            entries = load(precision, at + line * width + column)
            store(quadratic, line * width + column, entries)
            b += splat(peek(mean, mean_at + line)) * entries
        store(quadratic, width * width + column, b)


@inlined
def whiten(quadratic: Floats, y: Floats, at: int) -> None:
    """Factor A in place as U'D⁻¹U, with D the diagonal of the upper triangular U, and use up b.

    Writes the minimum in the coordinates y = D^-½ U x, in which the loss is the squared distance from it.
    """
    width = quadratic.shape[1]
    for pivot in range(width):
        row = pivot * width
        inverse, entry = np.float32(1) / peek(quadratic, row + pivot), peek(quadratic, width * width + pivot)
        poke(y, at + pivot, entry * np.sqrt(inverse))
        for column in range((pivot + 1) // LANES * LANES, width, LANES):
            scaled = splat(-inverse) * load(quadratic, row + column)
            for line in range(pivot + 1, column + LANES):
                _add_to(quadratic, line * width + column, splat(peek(quadratic, row + line)) * scaled)
            _add_to(quadratic, width * width + column, splat(entry) * scaled)


@inlined
def unwhiten(quadratic: Floats, x: Floats, at: int) -> None:
    """Turn a point in the coordinates of `whiten` back into a row, in place."""
    width = quadratic.shape[1]
    for pivot in range(width - 1, -1, -1):
        row = pivot * width
        diagonal = peek(quadratic, row + pivot)
        rest = peek(x, at + pivot) * np.sqrt(diagonal)
        # The entry that was found last comes last, so that the sum need not wait for it.
        for column in range(width - 1, pivot, -1):
            rest -= peek(quadratic, row + column) * peek(x, at + column)
        poke(x, at + pivot, rest * (np.float32(1) / diagonal))


@inlined
def solve(quadratic: Floats, x: Floats, at: int) -> None:
    """Write A⁻¹b to x, and use up the quadratic."""
    whiten(quadratic, x, at)
    unwhiten(quadratic, x, at)
