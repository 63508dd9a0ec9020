import numpy as np
import pytest

from tests.support.models import trained


def test_members_are_weighed_by_equation_9(planted):
    model = trained(planted.data, preset="paper", epochs=10).model
    users, items, ensemble = planted.data.users[::50], planted.data.items[::50], model.ensemble
    weights = model.users.counts[users] + ensemble.items.counts[items]
    ratings = np.einsum("ngk,ngk->ng", model.users.factors[users], ensemble.items.factors[items])
    expected = np.clip((weights * ratings).sum(axis=1) / weights.sum(axis=1), 1, 5)
    assert weights.std(axis=1).mean() > 1
    np.testing.assert_allclose(model.predict_many(users, items)[:, 0], expected, atol=1e-4)


def test_one_prediction_and_many_agree(model):
    items = np.array([0, 5, 699, -1, 10**6], np.int32)
    for user in (3, -1, 10**6):
        many = model.predict_many(np.full(5, user, np.int32), items)
        np.testing.assert_allclose(many, [model.predict(user, item) for item in items.tolist()], rtol=1e-6)
        np.testing.assert_allclose(many, model.predict_many(model.profile(user), items), rtol=1e-6)


def test_a_shift_moves_only_an_untrained_item(model):
    shifts = np.full(702, -0.5, np.float32)
    assert model.predict(3, 701, shifts).rating == pytest.approx(model.predict(3, 701).rating - 0.5)
    assert model.predict(3, 0, shifts) == model.predict(3, 0)


def test_the_interval_is_wider_with_less_evidence(model):
    def width(user, item):
        prediction = model.predict(user, item)
        return max(prediction.high - prediction.rating, prediction.rating - prediction.low)

    active = np.argsort(-model.user_counts)[:20].tolist()
    assert np.mean([width(user, 0) for user in active]) < width(-1, 0) < width(-1, -1)
