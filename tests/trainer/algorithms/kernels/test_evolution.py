import numpy as np
import pytest

from penchant.trainer.algorithms.kernels.evolution import (
    Parents,
    evolve,
    golden_section,
    hill_climb,
    trial_loss,
)
from penchant.trainer.algorithms.kernels.random import random_state
from tests.support.kernels import WIDTH, normal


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
