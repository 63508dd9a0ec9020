from dataclasses import replace

import numpy as np
import pytest

from penchant.scale import Scale
from penchant.synthetic import generate
from penchant.trainer.algorithms.list_model import like_threshold
from tests.support.models import dataset, split, with_rows

USERS, ITEMS = 400, 200


DATA, TEST = split(generate(USERS, ITEMS, 16_000).data)


WIDE = Scale(-1000, 1000)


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
    drawn = np.random.default_rng(0).choice(values, len(DATA), p=shares).astype(np.float32)
    assert replace(DATA, values=drawn, scale=WIDE).least_like == least


def test_on_tiny_data_every_rating_counts():
    assert dataset([(user, 0, 1) for user in range(30)] + [(0, 1, 5)]).least_like == 4
