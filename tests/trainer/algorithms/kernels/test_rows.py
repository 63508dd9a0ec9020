import numpy as np
import pytest

from penchant.model.kernels.sparse import group
from penchant.trainer.algorithms.kernels.evolution import (
    Evolution,
    evolve_rows,
)
from penchant.trainer.algorithms.kernels.random import random_state
from penchant.trainer.algorithms.kernels.rows import RowRegressions
from penchant.trainer.algorithms.kernels.sampling import sample_rows
from tests.support.kernels import WIDTH, normal


def copies_of_one_row(random, count, size=50):
    """Return `count` equal regressions of `size` ratings, and the A and minimum of each."""
    others, precision_weights, mean = (
        normal(random, size, WIDTH),
        0.5 + random.random(size, np.float32),
        normal(random, WIDTH),
    )
    values, weights = normal(random, size), 0.5 + random.random(size, np.float32)
    # A rating that the draw has missed.
    weights[1:2] = 0
    keys, columns = np.indices((count, size), np.int32).reshape(2, -1)
    ratings = group(keys, count, columns, np.tile(values, count), np.tile(weights, count))
    skew = normal(random, WIDTH, WIDTH)
    precision, ones = 2 * np.eye(WIDTH, dtype=np.float32) + skew @ skew.T / WIDTH, np.ones(WIDTH, np.float32)
    scales, errors = np.full(count, 2, np.float32), np.empty(count, np.float32)
    regressions = RowRegressions(
        ratings, others, precision_weights, scales, np.tile(mean, (count, 1)), precision, ones, errors
    )
    a = precision + (others.T * 2 * weights * precision_weights) @ others
    return (
        regressions,
        a,
        np.linalg.solve(a, precision @ mean + others.T @ (2 * weights * precision_weights * values)),
    )


def drawn_rows(random, regressions):
    rows, noise_scales = np.empty_like(regressions.means), np.full_like(regressions.scales, 0.5)
    sample_rows(rows, regressions, noise_scales, normal(random, 1 << 18), random_state(random))
    return rows


@pytest.mark.parametrize("size", [0, 1, 5, 14, 15, 50, 200])
def test_rows_are_drawn_from_their_posterior(random, size):
    regressions, a, minimum = copies_of_one_row(random, 4000, size)
    whitened = (drawn_rows(random, regressions) - minimum) @ np.linalg.cholesky(a) / 0.5
    np.testing.assert_allclose(whitened.mean(axis=0), 0, atol=0.07)
    np.testing.assert_allclose(np.cov(whitened.T), np.eye(WIDTH), atol=0.1)


@pytest.mark.parametrize("size", [5, 50])
def test_a_constant_column_stays_at_its_mean(random, size):
    regressions, _, _ = copies_of_one_row(random, 10, size)
    regressions.free[1] = 0
    assert np.array_equal(drawn_rows(random, regressions)[:, 1], regressions.means[:, 1])


@pytest.mark.parametrize("size", [5, 50])
def test_the_drawn_rows_errors_are_weighted(random, size):
    regressions, _, _ = copies_of_one_row(random, 3, size)
    ratings, rows = regressions.ratings, drawn_rows(random, regressions)
    squares = (ratings.values[:size] - rows @ regressions.others.T) ** 2
    np.testing.assert_allclose(
        regressions.errors, squares @ (ratings.weights[:size] * regressions.precision_weights), rtol=1e-4
    )


def test_evolution_alone_approaches_a_rows_minimum(random):
    regressions, a, minimum = copies_of_one_row(random, 20)

    def loss_after(generations):
        rows = np.zeros((20, WIDTH), np.float32)
        for _ in range(30):
            noise = np.zeros(20, np.float32), normal(random, 4096), random_state(random)
            evolve_rows(rows, regressions, *noise, Evolution(24, generations, 0.0, 0.5))
        return np.mean(np.einsum("nk,kl,nl->n", rows - minimum, a, rows - minimum))

    assert loss_after(10) < 0.1 * (minimum @ a @ minimum)
    assert loss_after(10) < 0.5 * loss_after(0)
