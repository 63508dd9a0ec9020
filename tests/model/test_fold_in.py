import numpy as np
import pytest

from penchant.interactions import History
from penchant.model.query import Query
from tests.support.models import dataset, trained


def history(items, values):
    return History(np.array(items, np.int32), np.array(values, np.float32))


def test_folding_in_a_trained_user_gives_their_trained_factors(model):
    for user in range(0, 600, 60):
        folded = model.fold_in(model.profile(user).history)
        np.testing.assert_allclose(folded.table.factors[0], model.users.factors[user], atol=1e-5)


def test_a_new_user_follows_their_ratings(model, planted):
    genre, other = (np.flatnonzero(planted.item_genres == n).astype(np.int32) for n in (0, 1))
    fan = model.fold_in(history([*genre[:8], *other[:8]], [5] * 8 + [1] * 8))
    assert (
        model.predict_many(fan, genre[8:30])[:, 0].mean()
        > model.predict_many(fan, other[8:30])[:, 0].mean() + 1
    )


def test_items_that_the_model_does_not_know_leave_a_user_unknown(model):
    profile = model.fold_in(history([700, 10**6], [5, 1]))
    assert not profile.has_factors
    assert model.predict(profile, 3) == model.predict(-1, 3)


@pytest.mark.parametrize("hints", [True, False])
def test_an_explanation_adds_up_to_the_prediction(planted, hints):
    model = trained(planted.data, hints=hints).model
    assert len(model.prior.implicit_factors) == hints * len(model.ensemble.items.factors)
    profile = model.fold_in(history([0, 8, 16, 1, 10**6], [5, 4, 5, 2, 3]))

    def explain(profile):
        return model.explain(model.scorer(), profile, np.array([24], np.int32), Query(1, np.ones(0, bool)))[0]

    explanation = explain(profile)
    mixed = np.dot(explanation.member_ratings, explanation.member_weights)
    assert mixed == pytest.approx(model.predict(profile, 24).rating, abs=1e-5)
    assert explanation.rating_effects[-1] == 0

    # A rating's effect is linear in its value, so changing that must move both by the same amount.
    changed = model.fold_in(history([0, 8, 16, 1, 10**6], [3, 4, 5, 2, 3]))
    moved = explain(changed).rating_effects - explanation.rating_effects
    assert moved[0] == pytest.approx(model.predict(changed, 24).rating - mixed, abs=1e-4)
    assert moved[0] < -0.01
    np.testing.assert_allclose(moved[1:], 0, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_newcomers_get_sane_predictions_when_every_trained_user_is_about_as_active(seed):
    random = np.random.default_rng(seed)
    rows = [
        (user, item, random.integers(3, 5))
        for user in range(60)
        for item in random.choice(28, 10 + user % 3, False)
    ]
    rows += [(user, 28, 5) for user in range(20)] + [(user, 29, 1) for user in range(20, 40)]
    model = trained(dataset(rows)).model
    for newcomer in (
        model.profile(-1),
        model.fold_in(history([0], [4])),
        model.fold_in(history([0, 1, 2], [3, 4, 3])),
    ):
        unknown, loved, hated = model.predict_many(newcomer, np.array([-1, 28, 29], np.int32))[:, 0]
        assert unknown == pytest.approx(3.5, abs=0.4)
        assert loved > 4.3
        assert hated < 1.9
