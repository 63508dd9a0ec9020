"""What one account, a handful of ratings or a wider scale can do to everybody else's model."""

from dataclasses import replace

import numpy as np
import pytest

from penchant.interactions import Kind
from penchant.model.query import Query
from penchant.scale import Scale
from penchant.synthetic import generate
from tests.support.models import rmse, split, trained, with_rows

USERS, ITEMS = 400, 200


DATA, TEST = split(generate(USERS, ITEMS, 16_000).data)


WIDE = Scale(-1000, 1000)


@pytest.fixture(scope="module")
def clean():
    return trained(DATA).model


def lists_of(model):
    allowed = np.arange(len(model.item_counts)) < ITEMS
    return model.recommend_many(model.scorer(), np.arange(USERS, dtype=np.int32), Query(10, allowed)).items


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_wider_scale_and_one_far_rating_leave_the_model_alone(clean, preset):
    before = clean if preset == "default" else trained(DATA, preset=preset).model
    after = trained(with_rows(DATA, USERS, ITEMS, 1000, scale=WIDE), preset=preset).model
    assert rmse(replace(after, scale=DATA.scale), TEST) < 1.01 * rmse(before, TEST)
    assert (lists_of(after)[:, :, None] == lists_of(before)[:, None, :]).any(axis=2).mean() > 0.8


def test_invented_items_leave_other_peoples_answers_alone():
    # Items with few ratings rest on the prior, which the invented ones would set.
    sparse, test = split(generate(USERS, 3000, 16_000).data)
    clean, rows = trained(sparse).model, np.arange(20_000)
    for accounts in (1, 5):
        model = trained(with_rows(sparse, USERS + rows % accounts, 3000 + rows // accounts, 1)).model
        assert rmse(model, test) == pytest.approx(rmse(clean, test), rel=1e-4)
        assert np.array_equal(lists_of(model), lists_of(clean))
        assert len(model.profile(USERS).history.items) == 20_000 // accounts


def test_invented_items_that_were_only_seen_do_too(clean):
    model = trained(with_rows(DATA, USERS, ITEMS + np.arange(20_000), kind=Kind.SEEN)).model
    assert np.array_equal(lists_of(model), lists_of(clean))
    assert np.isnan(model.profile(USERS).history.values).sum() == 20_000


def test_an_outsized_account_keeps_its_own_answers(clean):
    user = np.bincount(TEST.users).argmax()
    model = trained(with_rows(DATA, user, ITEMS + np.arange(5000), 1)).model
    own = TEST.take(TEST.users == user)
    assert rmse(model, own) < 1.1 * rmse(clean, own)
