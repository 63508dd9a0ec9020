import numpy as np
import pytest

from penchant.trainer.algorithms.kernels.sgd import descend
from tests.support.kernels import normal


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
