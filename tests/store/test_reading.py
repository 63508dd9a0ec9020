import re

import numpy as np
import pytest
from sqlalchemy import event

from penchant.items import MAX_ATTRIBUTES, Edit
from penchant.model.query import OverBudget
from penchant.model.trends import EVENTS_AN_ITEM
from penchant.recommender import users as directory
from penchant.recommender.users import UserDirectory
from penchant.store import catalogue, feed, ratings
from penchant.store.audiences import audiences, daily_counts
from penchant.store.bulk.dumps import all_items
from penchant.store.erasure import erase_items, erase_users
from penchant.store.events import Rating, Seen
from penchant.store.recent import latest_events
from penchant.times import DAY
from tests.support.stored import dump, write


def test_a_history_holds_ratings_and_seen_items_in_order_of_time_and_dismissals(store):
    write(store, Rating("bob", "a", 1), Rating("ann", "b", 4.5, 10), Rating("ann", "a", 2, 2**40))
    write(store, Seen("ann", "c", at=20), Seen("ann", "d", dismissed=True), Seen("ann", "b", at=30))
    found = ratings.histories(store, [1, 7, 0])
    ann = found[1]
    assert (ann.items.tolist(), ann.times.tolist(), ann.dismissed.tolist()) == (
        [1, 2, 0],
        [10, 20, 2**40],
        [3],
    )
    np.testing.assert_array_equal(ann.values, [4.5, np.nan, 2])
    assert (len(found[7].items), found[0].values.tolist()) == (0, [1])
    assert [part.tolist() for part in ratings.ratings_of_items(store, [0, 3])] == [[0, 0], [0, 1], [1, 2]]


def test_a_much_rated_new_item_is_read_only_in_part(store):
    most = ratings.RATINGS_A_NEW_ITEM
    write(store, *(Rating(str(user), "hit", 4) for user in range(most + 50)), Rating("220", "rare", 2))
    items, users, values = ratings.ratings_of_items(store, [1, 0])
    assert items.tolist() == [0] * most + [1]
    assert (users.tolist(), values.tolist()) == ([*range(most), 220], [4] * most + [2])


@pytest.mark.parametrize("read", [ratings.user_ratings, ratings.item_ratings])
def test_pages_give_every_rating_once_and_newest_first(store, read):
    names = [str(n) for n in range(10)]
    write(store, *(Rating(u, i, 3, at=2**40 + (int(u) + int(i)) // 3) for u in names for i in names))
    found, after = [], None
    while page := read(store, 0, after, 4):
        found += [entry.id for entry in page]
        after = page[-1].cursor
    assert found == names[::-1]


def watch_plans(store):
    """Return a list that gains the plan of each query of the ratings."""

    def plan(_connection, cursor, statement, parameters, *_):
        if "penchant_ratings" in statement:
            explain = "EXPLAIN QUERY PLAN" if store.file else "EXPLAIN"
            plans.append(str(cursor.connection.execute(f"{explain} {statement}", parameters).fetchall()))

    with store.write() as connection:
        connection.exec_driver_sql("ANALYZE")
    plans = []
    event.listen(store.engine, "before_cursor_execute", plan)
    return plans


def test_an_items_ratings_are_found_without_a_scan_or_a_sort_of_them(store):
    write(store, *(Rating(str(user), str(item), 3) for user in range(1500) for item in range(4)))
    plans = watch_plans(store)
    ratings.item_ratings(store, 1, None, 10)
    ratings.ratings_of_items(store, [1])
    audiences(store, np.array([1], np.int32))
    assert len(plans) == 3
    assert not re.search("Seq Scan on penchant_ratings|SCAN penchant_ratings", plans.pop())
    assert all("penchant_ratings_by_item" in one and not re.search("Sort|B-TREE", one) for one in plans), (
        plans
    )


def test_the_latest_events_are_the_new_and_recent_ones_and_a_pair_has_one(store):
    write(store, Rating("trained", "a", 5, 900))
    revision = store.state().revision
    write(store, Rating("ann", "a", 4.5, 2**40), Seen("ann", "a", at=2**40 + 1), Rating("old", "a", 5, 100))
    write(store, Seen("bob", "a", at=101), Seen("cy", "a", True, 500), Seen("trained", "a", at=950))
    write(store, Rating("ann", "b", 1, 300), Rating("ann", "not asked for", 5, 300))
    found = latest_events(store, revision, [0, 1, 7], 100)
    np.testing.assert_array_equal(
        sorted(zip(*found, strict=True)), [(0, 1, 4.5, 2**40), (0, 3, np.nan, 101), (1, 1, 1, 300)]
    )
    assert [len(latest_events(store, revision, items, 100).items) for items in ([], [7])] == [0, 0]


def test_an_items_latest_events_are_read_in_part_and_from_the_indexes(store):
    count = 3 * EVENTS_AN_ITEM
    for item in "abc":
        write(
            store,
            *(
                Rating(str(n), item, 3, 1 + n) if n % 2 else Seen(str(n), item, at=1 + n)
                for n in range(count)
            ),
        )
    plans = watch_plans(store)
    assert sorted(latest_events(store, 0, [1], 0).users) == list(range(count - EVENTS_AN_ITEM, count))
    [plan] = plans
    assert all(f"penchant_{table}_by_item" in plan for table in ("ratings", "seen")), plan
    assert not re.search("Seq Scan|SCAN penchant|Sort|B-TREE", plan), plan


def test_daily_counts_leave_out_old_events_and_dismissals_and_count_a_person_once(store):
    now, day = 2**40, DAY
    write(store, Rating("a", "old", 3, now - 3 * day - 1), Seen("b", "old", True, now))
    write(store, Rating("a", "new", 3, now - 3 * day), Seen("a", "new", at=now - day))
    write(store, Rating("b", "new", 3, now + day), Rating("c", "new", 3, now - day - 1))
    found = [
        (day, *(part.item() for part in counts)) for day, counts in daily_counts(store, now, 3, 3).items()
    ]
    assert found == [(0, 1, 2, 2), (1, 1, 1, 1), (2, 1, 1, 0)]


def test_daily_counts_leave_out_dislikes_and_show_nothing_of_a_few_raters_stars(store):
    now = 2**40
    write(
        store, *(Rating(user, "hit", stars, now) for user, stars in zip("abcd", (1, 2.5, 3, 5), strict=True))
    )
    write(store, Seen("a", "hit", at=now))
    for item, stars in (("liked", 5), ("disliked", 1)):
        write(store, Rating("a", item, stars, now), *(Seen(user, item, at=now) for user in "abcd"))
    [counts] = daily_counts(store, now, 1, 3).values()
    assert sorted(zip(*(part.tolist() for part in counts), strict=True)) == [(0, 2, 2), (1, 5, 3), (2, 3, 3)]


def test_an_audience_counts_each_person_once_and_no_dismissal(store):
    write(store, *(Rating(user, "hit", 3) for user in "abcde"), Rating("a", "one", 3), Seen("a", "one"))
    write(store, Seen("b", "one", True), Rating("a", "seen", 3), *(Seen(user, "seen") for user in "abcde"))
    write(store, Seen("a", "refused", True))
    found = [part.tolist() for part in audiences(store, np.array([3, 0, 1, 2], np.int32))]
    assert found == [[0, 1, 2, 3], [3, 1, 1, 0], [3, 1, 3, 0]]


def test_a_history_past_its_budget_is_not_read(store):
    write(store, Rating("ann", "a", 1e-5 + 1), Rating("ann", "b", 2), Seen("ann", "c"))
    assert ratings.histories(store, [0], 3)[0].values.tolist() == pytest.approx(
        [1e-5 + 1, 2, np.nan], rel=1e-7, nan_ok=True
    )
    assert len(ratings.user_ratings(store, 0, None, 10, 3)) == 2
    with pytest.raises(OverBudget):
        ratings.histories(store, [0], 2)
    with pytest.raises(OverBudget):
        ratings.user_ratings(store, 0, None, 10, 2)


def test_edits_merge_or_replace_and_never_unhide(store):
    fields = {"title": "Dune", "categories": ["sf"], "hidden": True, "attributes": {"price": 9, "new": 1}}
    catalogue.edit(store, [Edit("dune", fields)])
    (patched,) = catalogue.edit(store, [Edit("dune", {"attributes": {"price": None, "new": True}})])
    assert (patched.title, patched.categories) == ("Dune", ["sf"])
    assert next(all_items(store)).attributes["new"] is True
    (put,) = catalogue.edit(store, [Edit("dune", {"title": "Dune II"}, replace=True)])
    assert (put.title, put.categories, put.attributes, put.hidden) == ("Dune II", [], {}, True)
    assert list(all_items(store)) == [put]


def test_attributes_cannot_pile_up(store):
    edits = [Edit("dune", {"attributes": {str(n): n}}) for n in range(MAX_ATTRIBUTES + 1)]
    with pytest.raises(catalogue.TooManyAttributes):
        catalogue.edit(store, edits)
    assert store.state().item_count == 0


def test_a_poll_gives_only_what_changed(store):
    write(store, Rating("ann", "dune", 3), Rating("bob", "heat", 3))
    first = feed.poll(store, None)
    assert first.from_scratch
    assert feed.poll(store, first.state) is None

    write(store, Rating("bob", "dune", 3))
    catalogue.edit(store, [Edit("up", {"title": "Up in the air"})])
    second = feed.poll(store, first.state)
    assert not second.from_scratch
    assert (second.users.keys.tolist(), sorted(second.touched_items)) == ([1], [0, 2])
    assert [(page.ids, page.titles) for page in second.items] == [(("up",), ("Up in the air",))]

    erase_items(store, ["heat", "up"])
    third = feed.poll(store, second.state)
    assert (third.users.keys.tolist(), third.items[0].ids) == ([1], (None, None))
    assert "Up in the air" not in dump(store)


def test_another_history_is_read_from_scratch(store):
    state = store.state()
    assert feed.poll(store, state._replace(epoch="another")).from_scratch
    assert feed.poll(store, state._replace(revision=99)).from_scratch


@pytest.mark.parametrize("limit", [3, 1000])
def test_the_directory_follows_the_database(store, monkeypatch, limit):
    monkeypatch.setattr(directory, "_MAX_RECENT", limit)
    users, state, expected = UserDirectory(), None, {}
    for step in range(12):
        for name in (f"u{step % 5}", f"v{step}"):
            expected.setdefault(name, store.state().user_count)
            write(store, Rating(name, "dune", 3))
        if step % 3 == 2:
            erase_users(store, [f"u{step % 4}"])
            expected.pop(f"u{step % 4}", None)
        changes = feed.poll(store, state)
        users.apply(changes.users)
        state = changes.state
        names = [f"{letter}{n}" for letter in "uv" for n in range(12)]
        assert {name: users.key(name) for name in names if users.key(name) is not None} == expected
    assert users.revision(users.key("v0")) == 2


def test_a_large_change_arrives_whole(store):
    before = store.state()
    write(store, *(Rating(f"u{n}", "dune", 3) for n in range(20_001)))
    assert sorted(feed.poll(store, before).users.keys) == list(range(20_001))
