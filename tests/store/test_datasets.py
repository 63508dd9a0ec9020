import numpy as np
import pytest

from penchant.scale import Scale
from penchant.store import datasets
from penchant.store.datasets import load_interactions
from penchant.store.events import Rating, Seen
from penchant.store.scales import change_scale
from tests.support.stored import write


def test_an_empty_database_gives_an_empty_dataset(store):
    data, _ = load_interactions(store, with_times=True)
    assert (len(data), len(data.times), len(data.ratings), len(data.seen)) == (0, 0, 0, 0)


@pytest.mark.parametrize(
    ("scale", "rows_a_part"), [(Scale(-10, 10), 7), (Scale(0, 1), 1000), (Scale(1, 1000), 1)]
)
def test_every_rating_arrives_exactly_and_in_order(store, monkeypatch, scale, rows_a_part):
    monkeypatch.setattr(datasets, "_ROWS_A_PART", rows_a_part)
    change_scale(store, scale)
    random = np.random.default_rng(0)
    write(store, *(Seen(str(n), str(n), dismissed=n == 3, at=1000 + n) for n in range(20)))
    expected = {}
    for is_fresh in (False, True):
        revision = store.state().revision
        batch = []
        for user, item in random.integers(20, size=(150, 2)).tolist():
            value, at = round(scale.at(random.random()), 2), 2**40 + is_fresh
            batch.append(Rating(str(user), str(item), value, at))
            expected[user, item] = np.float32(value), at, is_fresh
        write(store, *batch)
    data, state = load_interactions(store, with_times=True, fresh_after=revision)
    ratings = data.ratings
    columns = ratings.users, ratings.items, ratings.values, ratings.times, ratings.fresh
    assert list(zip(*columns, strict=True)) == [(*pair, *expected[pair]) for pair in sorted(expected)]
    assert [column.dtype for column in columns] == [np.int32, np.int32, np.float32, np.int64, bool]
    assert (data.dismissals.items.tolist(), len(data.seen)) == ([3], 19)
    others = data.take(slice(len(ratings), None))
    assert (others.times == 1000 + others.items).all()
    assert np.isnan(others.values).all()
    assert (data.user_count, data.scale, state) == (20, scale, store.state())


def test_pairs_may_outnumber_32_bits(store):
    with store.change() as change:
        change.state = change.state._replace(user_count=2**30, item_count=2**30)
    for _ in range(2):
        write(store, Rating("ann", "dune", 4))
    data, _ = load_interactions(store)
    assert (data.users.tolist(), data.items.tolist()) == ([2**30], [2**30])
