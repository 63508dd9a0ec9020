import numpy as np
import pytest

from penchant.scale import Scale
from penchant.store import datasets
from penchant.store.datasets import load_interactions
from penchant.store.events import Rating, Seen
from penchant.store.ratings import histories
from penchant.store.scales import change_scale
from penchant.times import UNDATED
from tests.support.stored import write


def test_an_empty_database_gives_an_empty_dataset(store):
    data, _ = load_interactions(store)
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
    data, state = load_interactions(store, fresh_after=revision)
    ratings = data.ratings
    columns = ratings.users, ratings.items, ratings.values, ratings.times, ratings.fresh
    assert list(zip(*columns, strict=True)) == [(*pair, *expected[pair]) for pair in sorted(expected)]
    assert [column.dtype for column in columns] == [np.int32, np.int32, np.float32, np.int64, bool]
    assert (data.dismissals.items.tolist(), len(data.seen)) == ([3], 19)
    others = data.take(slice(len(ratings), None))
    assert (others.times == 1000 + others.items).all()
    assert np.isnan(others.values).all()
    assert (data.user_count, data.scale, state) == (20, scale, store.state())


@pytest.mark.parametrize("undated", [(), ("ratings",), ("seen",), ("ratings", "seen")])
def test_a_missing_time_is_told_from_every_other(store, undated):
    write(store, Rating("ann", "a", 4, 0), Rating("ann", "b", 4, 7), Seen("ann", "c", at=9))
    with store.write() as connection:
        for table in undated:
            column = {"ratings": "rated_at", "seen": "seen_at"}[table]
            connection.exec_driver_sql(f"UPDATE penchant_{table} SET {column} = NULL WHERE {column} > 0")
    times = [0, UNDATED if "ratings" in undated else 7, UNDATED if "seen" in undated else 9]
    assert load_interactions(store)[0].times.tolist() == times
    assert histories(store, [0])[0].all_times.tolist() == sorted(times)


def test_seen_events_load_without_ratings_or_times(store):
    write(store, Seen("ann", "a"), Seen("bob", "a", dismissed=True))
    with store.write() as connection:
        connection.exec_driver_sql("UPDATE penchant_seen SET seen_at = NULL")
    data, _ = load_interactions(store)
    assert (len(data.ratings), data.picks.users.tolist(), data.dismissals.users.tolist()) == (0, [0], [1])
    assert (data.is_dated, data.times.strides) == (False, (0,))


def test_pairs_may_outnumber_32_bits(store):
    with store.change() as change:
        change.state = change.state._replace(user_count=2**30, item_count=2**30)
    for _ in range(2):
        write(store, Rating("ann", "dune", 4))
    data, _ = load_interactions(store)
    assert (data.users.tolist(), data.items.tolist()) == ([2**30], [2**30])
