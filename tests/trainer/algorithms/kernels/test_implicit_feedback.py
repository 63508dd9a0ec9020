import numpy as np

from penchant.model.kernels.sparse import group
from penchant.synthetic import generate
from penchant.trainer.algorithms.kernels.implicit_feedback import (
    add_implicit_factors,
    sample_implicit_factors,
)
from penchant.trainer.algorithms.kernels.random import random_state
from tests.support.kernels import WIDTH, normal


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
