"""What one account, a handful of ratings or a wider scale can do to everybody else's model."""

from dataclasses import replace

import numpy as np
import pytest

from penchant.interactions import Kind
from penchant.scale import Scale
from penchant.synthetic import generate
from penchant.trainer.algorithms.list_model import like_threshold
from tests.support.models import dataset, rmse, split, trained, with_rows

USERS, ITEMS = 400, 200
DATA, TEST = split(generate(USERS, ITEMS, 16_000).data)
WIDE = Scale(-1000, 1000)


@pytest.fixture(scope="module")
def clean():
    return trained(DATA).model


def lists_of(model):
    allowed = np.arange(len(model.item_counts)) < ITEMS
    return model.recommend_many(np.arange(USERS, dtype=np.int32), 10, allowed).items


@pytest.mark.parametrize("value", [-1000, 0, 3.9, 5.1, 10, 1000])
@pytest.mark.parametrize(("accounts", "each"), [(1, 1), (5, 4), (30, 1), (1, 2000)])
def test_a_few_accounts_do_not_redefine_a_like(value, accounts, each):
    count = accounts * each
    data = with_rows(DATA, USERS + np.arange(count) % accounts, np.arange(count), value, scale=WIDE)
    assert 3 < data.least_like <= 4
    assert 3 < like_threshold(data) < 4


def test_a_like_follows_a_range_that_many_people_use():
    assert with_rows(DATA, USERS + np.arange(2000) // 20, np.arange(2000) % 20, 9, scale=WIDE).least_like == 7


@pytest.mark.parametrize(
    ("values", "shares", "least"),
    [
        ([0, 1], [0.5, 0.5], 0.75),
        ([0, 1], [0.999, 0.001], 0.75),
        ([-1, 1], [0.0002, 0.9998], 0.5),
        ([1], [1], 1),
        ([*np.linspace(-10, 9.4, 99), 10], [0.9998 / 99] * 99 + [0.0002], 5),
    ],
    ids=["thumbs", "rare ups", "rare downs", "one value", "a slider"],
)
def test_a_like_is_the_top_quarter_on_any_kind_of_scale(values, shares, least):
    drawn = np.random.default_rng(0).options(values, len(DATA), p=shares).astype(np.float32)
    assert replace(DATA, values=drawn, scale=WIDE).least_like == least


def test_on_tiny_data_every_rating_counts():
    assert dataset([(user, 0, 1) for user in range(30)] + [(0, 1, 5)]).least_like == 4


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
    assert len(model.profile(USERS).history.seen) == 20_000


def test_an_outsized_account_keeps_its_own_answers(clean):
    user = np.bincount(TEST.users).argmax()
    model = trained(with_rows(DATA, user, ITEMS + np.arange(5000), 1)).model
    own = TEST.take(TEST.users == user)
    assert rmse(model, own) < 1.1 * rmse(clean, own)
