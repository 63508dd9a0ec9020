import numpy as np
import pytest

from penchant.model.kernels.quadratic import add_ratings, set_prior, solve


@pytest.mark.parametrize("width", [16, 32, 48, 64])
@pytest.mark.parametrize("count", [0, 1, 95, 96, 97, 500])
def test_a_row_is_solved_as_numpy_solves_it(width, count):
    random = np.random.default_rng([width, count])
    factors = random.standard_normal((40, 2, width), np.float32)
    rows = random.integers(40, size=count, dtype=np.int32)
    values, weights = random.standard_normal(count, np.float32), random.random(count, np.float32)
    root, mean = (
        random.standard_normal((width, 2 * width), np.float32),
        random.standard_normal(width, np.float32),
    )
    precision = root @ root.T
    quadratic, x = np.full((width + 1, width), np.nan, np.float32), np.empty(width, np.float32)

    set_prior(quadratic, precision, 0, mean, 0)
    add_ratings(quadratic, factors, rows, values, weights, 2 * width, width)
    solve(quadratic, x, 0)

    v = factors[rows, 1].astype(float)
    expected = np.linalg.solve(precision + (v.T * weights) @ v, precision @ mean + v.T @ (weights * values))
    np.testing.assert_allclose(x, expected, atol=1e-4)
