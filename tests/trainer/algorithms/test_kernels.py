import numpy as np
import pytest

from penchant.model.kernels.sparse import group
from penchant.synthetic import generate
from penchant.trainer.algorithms.kernels.cooccurrence import keep_strongest, selection_for
from penchant.trainer.algorithms.kernels.evolution import (
    Evolution,
    Parents,
    evolve,
    evolve_rows,
    golden_section,
    hill_climb,
    trial_loss,
)
from penchant.trainer.algorithms.kernels.implicit_feedback import (
    add_implicit_factors,
    sample_implicit_factors,
)
from penchant.trainer.algorithms.kernels.random import one_of_each, random_state, shuffled
from penchant.trainer.algorithms.kernels.rows import RowRegressions
from penchant.trainer.algorithms.kernels.sampling import sample_rows
from penchant.trainer.algorithms.kernels.sgd import descend

WIDTH = 32


@pytest.fixture
def random():
    return np.random.default_rng(0)


def normal(random, *shape):
    return random.standard_normal(shape, np.float32)


@pytest.mark.parametrize("biased", [False, True])
def test_an_epoch_is_the_papers_update(random, biased):
    u, v = 0.3 * normal(random, 20, 48), 0.3 * normal(random, 30, 48)
    u[:, 0] = v[:, 1] = 1
    users, items = (random.integers(n, size=400, dtype=np.int32) for n in (20, 30))
    values, user_steps, item_steps = normal(random, 400), np.full(48, 0.01), np.full(48, 0.01)
    if biased:
        user_steps[0] = item_steps[1] = 0
    x, y, loss = u.astype(float), v.astype(float), 0
    for user, item, value in zip(users, items, values, strict=True):
        p, q = x[user].copy(), y[item].copy()
        e = value - p @ q
        loss += e * e
        x[user] += user_steps * (e * q - 0.1 * p)
        y[item] += item_steps * (e * p - 0.1 * q)

    assert descend(u, v, users, items, values, 0.01, 0.1, biased) == pytest.approx(loss, rel=1e-4)
    np.testing.assert_allclose(u, x, atol=1e-4)
    np.testing.assert_allclose(v, y, atol=1e-4)


def test_a_shuffle_holds_each_index_by_its_count(random):
    counts = random.integers(4, size=3000, dtype=np.int32)
    order = shuffled(counts, random_state(random))
    assert np.array_equal(np.bincount(order, minlength=3000), counts)
    assert abs(np.corrcoef(order, np.arange(len(order)))[0, 1]) < 0.05


def test_each_of_a_rows_ratings_is_as_likely_to_cover_it(random):
    rows = np.tile(np.arange(0, 8000, 2, dtype=np.int32), 4)
    chosen = one_of_each(rows, 8000, random_state(random))
    assert np.array_equal(rows[chosen], rows[:4000])
    np.testing.assert_allclose(np.bincount(chosen // 4000), 1000, rtol=0.1)


@pytest.mark.parametrize("room", [0, 1, 40, 499, 500, 600])
@pytest.mark.parametrize("digits", [0, 1, 6])
def test_the_strongest_are_kept_and_on_a_tie_the_lower_key(random, room, digits):
    selection, kept = selection_for(600), np.empty(room, np.int32)
    for count in 500, 0, 7:
        keys, strengths = random.permutation(count), np.abs(normal(random, count)).round(digits)
        selection.keys[:count], selection.strengths[:count] = keys, strengths
        keep_strongest(kept, selection, count)
        assert sorted(kept[kept >= 0]) == sorted(keys[np.lexsort((keys, -strengths))[:room]])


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


def test_implicit_factors_without_noise_settle_on_the_ridge_regression(random):
    data = generate(60, 25, 500).data
    ones = np.ones(len(data), np.float32)
    by_user, by_item = (
        group(data.users, 60, data.items, ones, ones),
        group(data.items, 25, data.users, ones, ones),
    )
    rows, normalisers, precision_weights = (
        normal(random, 60, WIDTH),
        random.random(60, np.float32),
        0.5 + random.random(60, np.float32),
    )
    implicit_factors, residuals, silence = (
        np.zeros((25, WIDTH), np.float32),
        rows.copy(),
        np.zeros((1, WIDTH), np.float32),
    )
    for _ in range(300):
        sample_implicit_factors(
            implicit_factors,
            residuals,
            by_item,
            normalisers,
            precision_weights,
            2.0,
            silence,
            random_state(random),
        )

    design = np.zeros((60, 25))
    design[data.users, data.items] = normalisers[data.users]
    expected = np.linalg.solve(
        (design.T * precision_weights) @ design + 2 * np.eye(25), (design.T * precision_weights) @ rows
    )
    np.testing.assert_allclose(implicit_factors, expected, atol=1e-3)
    add_implicit_factors(residuals, by_user, normalisers, implicit_factors)
    np.testing.assert_allclose(residuals, rows, atol=1e-3)


@pytest.mark.parametrize("size", [5, 50])
def test_the_drawn_rows_errors_are_weighted(random, size):
    regressions, _, _ = copies_of_one_row(random, 3, size)
    ratings, rows = regressions.ratings, drawn_rows(random, regressions)
    squares = (ratings.values[:size] - rows @ regressions.others.T) ** 2
    np.testing.assert_allclose(
        regressions.errors, squares @ (ratings.weights[:size] * regressions.precision_weights), rtol=1e-4
    )


def test_a_trial_is_equation_9(random):
    population, optimum, trial = normal(random, 4, WIDTH), normal(random, WIDTH), np.empty(WIDTH, np.float32)
    x, x1, x2, x3 = population
    loss = trial_loss(
        trial, population, optimum, Parents(0, WIDTH, 2 * WIDTH, 3 * WIDTH, np.float32(0.3)), 0.6
    )
    expected = 0.7 * x + 0.3 * x1 + 0.3 * 0.6 * (x2 - x3)
    np.testing.assert_allclose(trial, expected, atol=1e-6)
    assert loss == pytest.approx(np.sum((expected - optimum) ** 2), rel=1e-5)


@pytest.mark.parametrize("best", [0.15, 0.42, 0.9])
def test_both_local_searches_find_the_best_scale_factor(random, best):
    population, trial = normal(random, 4, WIDTH), np.empty(WIDTH, np.float32)
    optimum = population[1] + np.float32(best) * (population[2] - population[3])
    arguments = trial, population, optimum, Parents(0, WIDTH, 2 * WIDTH, 3 * WIDTH, np.float32(1))
    assert golden_section(*arguments) == pytest.approx(best, abs=0.07)
    assert hill_climb(*arguments, 0.6) == pytest.approx(best, abs=0.02)


def test_selection_never_lets_an_individual_get_worse(random):
    population, optimum = normal(random, 24, WIDTH), normal(random, WIDTH)
    losses = first = np.sum((population - optimum) ** 2, axis=1)
    for _ in range(15):
        best = evolve(population, optimum, 1, random_state(random))
        before, losses = losses, np.sum((population - optimum) ** 2, axis=1)
        assert (losses <= before + 1e-4).all()
        assert best == losses.argmin()
    assert losses.mean() < first.min()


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
