import pickle
from dataclasses import replace

import numpy as np

from penchant.interactions import History, Interactions, Kind
from penchant.scale import Scale
from penchant.synthetic import generate
from penchant.times import UNDATED

ROWS = [
    (1, 0, np.nan, Kind.DISMISSAL, 10),
    (1, 2, 4, Kind.RATING, 20),
    (0, 1, np.nan, Kind.SEEN, 30),
    (0, 3, 5, Kind.RATING, UNDATED),
    (1, 1, 2, Kind.RATING, 50),
    (1, 2, np.nan, Kind.SEEN, 60),
]
DATA = Interactions.of(*zip(*ROWS, strict=True), scale=Scale(1, 5))


def test_rows_are_ordered_by_kind_user_and_item():
    assert DATA.times.tolist() == [UNDATED, 50, 20, 30, 60, 10]
    assert (DATA.user_count, DATA.item_count) == (2, 4)
    assert DATA.ratings.values.tolist() == [5, 2, 4]
    assert (DATA.seen.items.tolist(), DATA.dismissals.items.tolist()) == ([1, 2], [0])
    assert len(DATA.of_kind(Kind.RATING, Kind.SEEN)) == 5


def test_ordered_columns_and_views_are_not_copied():
    again = Interactions.of(DATA.users, DATA.items, DATA.values, DATA.kinds, DATA.times, scale=DATA.scale)
    for name in ("users", "items", "values", "kinds", "times"):
        assert np.shares_memory(getattr(again.seen, name), getattr(DATA, name))


def test_dropping_events_of_one_kind_keeps_the_others():
    assert DATA.without(np.array([False, True, False])).times.tolist() == [UNDATED, 20, 30, 60, 10]
    assert DATA.without_rated_seen().times.tolist() == [UNDATED, 50, 20, 30, 10]
    for times, count in ((DATA.times, 5), (np.minimum(DATA.times, 20), 5), (-DATA.times, 6)):
        assert len(replace(DATA, times=times).without_rated_seen(keep_earlier=True)) == count


def test_a_history_is_in_order_of_time_and_has_an_item_once():
    history = History.of([7, 3, 5, 3, 9, 1], [4, np.nan, 2, 5, 1, np.nan], [30, 40, UNDATED, 10, 20, 20])
    assert history.items.tolist() == [5, 3, 9, 1, 7]
    np.testing.assert_array_equal(history.values, [2, 5, 1, np.nan, 4])
    assert history.times.tolist() == [10, 20, 20, 30]
    assert history.all_times.tolist() == [UNDATED, 10, 20, 20, 30]


def test_only_ratings_are_found():
    users, items = np.array([[1, 2], [0, 1], [0, 7], [5, 0]], np.int32).T
    assert DATA.find(users, items).tolist() == [2, -1, -1, -1]
    assert DATA.seen.find(users, items).tolist() == [-1] * 4


def test_constant_columns_take_no_memory_even_on_their_way_to_a_cluster():
    data = generate(200, 100, 5000).data
    data = data.take(data.values > 1)
    sent = pickle.dumps(data)
    assert len(sent) < 12 * len(data) + 1000
    received = pickle.loads(sent)
    assert np.array_equal(received.values, data.values)
    assert (received.times.strides, received.times[-1], len(received.ratings)) == ((0,), UNDATED, len(data))
