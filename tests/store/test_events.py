import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from penchant import times
from penchant.scale import Scale
from penchant.store import events, ratings
from penchant.store.erasure import erase_items, erase_users
from penchant.store.events import Counts, Deletion, OffScale, Rating, Seen
from penchant.store.statistics import Totals, count_totals
from tests.support.stored import dump, stored_ratings, write


def test_each_batch_gets_its_own_counts_and_a_bad_one_sinks_alone(store):
    outcomes = events.write(
        store,
        [
            [Rating("ann", "dune", 4, at=2000), Rating("bob", "dune", 2)],
            [Rating("cat", "heat", 3), Rating("cat", "dune", 6)],
            [Rating("ann", "dune", 1, at=1000), Rating("ann", "up", 5)],
            [Rating("dan", "dune", math.nan)],
        ],
    )
    assert outcomes == [Counts(2, 0), OffScale(1, Scale(1, 5)), Counts(1, 1), OffScale(0, Scale(1, 5))]
    assert stored_ratings(store) == {("ann", "dune"): 4, ("bob", "dune"): 2, ("ann", "up"): 5}
    assert "cat" not in dump(store)


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(
    ("sequence", "left"),
    [
        ([Rating("u", "i", 1, 20), Rating("u", "i", 2, 10)], 1),
        ([Rating("u", "i", 1, 10), Rating("u", "i", 2, 10)], 2),
        ([Rating("u", "i", 1, -20), Rating("u", "i", 2, 0)], 2),
        ([Rating("u", "i", 1), Rating("u", "i", 2, 10)], 1),
        ([Rating("u", "i", 1, 2**50), Rating("u", "i", 2)], 2),
        ([Rating("u", "i", 1, 10), Deletion("u", "i"), Rating("u", "i", 1, 10)], None),
        ([Rating("u", "i", 1, 2**50), Deletion("u", "i")], None),
        ([Rating("u", "i", 1), Deletion("u", "i", 2**50), Rating("u", "i", 2, 2**49)], 2),
        ([Deletion("u", "i", 20), Rating("u", "i", 1, 10)], None),
        ([Deletion("u", "i"), Rating("u", "i", 1, 10)], None),
        ([Rating("u", "i", 1), Deletion("u", "i"), Rating("u", "i", 2)], 2),
        ([Rating("u", "i", 1, 10), Deletion("u", "i", 20), Rating("u", "i", 2, 21)], 2),
        ([Rating("u", "i", 1, 30), Deletion("u", "i", 20)], 1),
    ],
)
def test_the_newest_event_wins(store, sequence, left, together):
    for batch in [sequence] if together else [[event] for event in sequence]:
        write(store, *batch)
    assert stored_ratings(store).get(("u", "i")) == left


def test_a_deletion_takes_back_only_its_own_pairs(store):
    write(store, *(Rating(user, item, 3) for user in "ab" for item in "xy"), Seen("a", "z"))
    gone = [
        Deletion("a", "x"),
        Deletion("b", "y"),
        Deletion("a", "z"),
        Deletion("b", "z"),
        Deletion("c", "x"),
    ]
    assert write(store, *gone) == Counts(3, 2)
    assert set(stored_ratings(store)) == {("a", "y"), ("b", "x")}
    assert not ratings.user_seen(store, 0, None, 10)
    assert count_totals(store) == Totals(users=2, items=2, ratings=2, seen=0)


def test_ids_and_values_come_back_exactly(store):
    names = [
        "007",
        "7",
        "a/b",
        "50%",
        "%s",
        "?",
        "é",
        "e\u0301",
        "É",
        '"]',
        "[1]",
        "null",
        "\\u0041",
        "😀" * 256,
    ]
    expected = {(name, name): 1 + position / 7 for position, name in enumerate(names)}
    for _ in range(2):
        write(store, *(Rating(*pair, value) for pair, value in expected.items()))
    assert stored_ratings(store) == expected
    assert store.state().user_count == len(names)


def test_a_batch_may_exceed_the_limit_on_parameters(store):
    batch = [Rating(f"u{n}", f"i{n}", 3) for n in range(15_000)]
    assert write(store, *batch) == Counts(15_000, 0)
    assert write(store, *(Deletion(one.user, one.item) for one in batch)) == Counts(15_000, 0)
    assert write(store, *batch) == Counts(15_000, 0)
    assert erase_items(store, [one.item for one in batch]) == 15_000


def test_the_first_rating_fixes_the_scale(store):
    write(store, Seen("ann", "dune"), Rating("ann", "dune", 9))
    write(store, Seen("ann", "dune"))
    assert store.state().chosen_scale is None
    write(store, Rating("ann", "dune", 3))
    assert store.state().chosen_scale == Scale(1, 5)


def test_concurrent_writers_share_no_key_and_no_revision(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: write(store, Rating(f"u{n}", f"i{n % 5}", 3)), range(60)))
    state = store.state()
    assert (state.revision, state.user_count, state.item_count, len(stored_ratings(store))) == (60, 60, 5, 60)


@pytest.mark.parametrize(("erase", "name"), [(erase_users, "ann"), (erase_items, "dune")])
def test_erasure_leaves_no_id_and_a_dated_replay_restores_nothing(store, erase, name):
    replay = [Rating("ann", "dune", 4, times.now()), Seen("ann", "dune", at=5)]
    write(store, *replay, Rating("bob", "heat", 2))
    assert erase(store, [name, "nobody"]) == 1
    assert write(store, *replay) == Counts(0, 2)
    assert name not in dump(store)
    assert stored_ratings(store) == {("bob", "heat"): 2}

    assert write(store, Rating("ann", "dune", 1)) == Counts(1, 0)
    assert write(store, *replay) == Counts(0, 2)
    assert count_totals(store) == Totals(users=2, items=2, ratings=2, seen=0)
