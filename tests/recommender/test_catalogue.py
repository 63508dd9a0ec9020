import asyncio
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.catalogue.filters import Condition, Filter
from penchant.recommender.steps import Job, finish
from penchant.service.live.scheduling import Scheduler
from tests.support.catalogues import item, passing, update, where

# Each condition, and the values that meet it.
LONG = 1234567890123456789
VALUES = [0, "", [0], 7, 7.5, "7", "007", "de", True, 1, ["de", 7], [], LONG, LONG + 1, str(LONG + 1), [LONG]]
MEETS = {
    "a=7": [7, "7", ["de", 7]],
    "a=007": ["007"],
    "a=de": ["de", ["de", 7]],
    "a=true": [True],
    "a=1": [1],
    "a=0": [0, [0]],
    "a=": [""],
    f"a={LONG}": [LONG, [LONG]],
    f"a={LONG + 1}": [LONG + 1, str(LONG + 1)],
    "a>=7": [7, 7.5, "7", LONG, LONG + 1, str(LONG + 1)],
    "a<7.5": [7, "7", 1, 0],
}
labels = st.lists(st.sampled_from("xyz"), unique=True, max_size=2)
edits = st.tuples(st.integers(0, 5), labels, st.booleans(), st.none() | st.sampled_from(VALUES))
questions = st.tuples(labels, labels, labels, st.lists(st.sampled_from(list(MEETS)), max_size=2))


def entry(key, categories=(), hidden=False, value=None):
    return item(
        key, categories=list(categories), hidden=hidden, attributes={} if value is None else {"a": value}
    )


def passes(item, any_of, all_of, none_of, conditions):
    has = set(item.categories)
    met = {text: repr(item.attributes.get("a")) in map(repr, MEETS[text]) for text in conditions}
    choices = [met.pop(text) for text in list(met) if text.startswith("a=")]
    in_categories = (not any_of or has & set(any_of)) and has >= set(all_of) and not has & set(none_of)
    return bool(not item.hidden and in_categories and all(met.values()) and (not choices or any(choices)))


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.lists(edits, max_size=12), st.lists(questions, min_size=1, max_size=4))
def test_masks_follow_every_edit(edits, questions):
    catalogue, items = Catalogue(), []
    for key, *fields in edits:
        key = min(key, len(items))
        items[key : key + 1] = [entry(key, *fields)]
        update(catalogue, len(items), [items[key]])
        for *categories, conditions in questions:
            wanted = Filter(*map(tuple, categories), tuple(map(Condition.parse, conditions)))
            assert finish(catalogue.passing(wanted)).tolist() == [
                passes(one, *categories, conditions) for one in items
            ]


def test_edits_go_on_while_an_index_is_built():
    catalogue, size, rare = Catalogue(), 5_000, Filter(("rare",))
    update(
        catalogue, size, [entry(key, ["rare"] if key in (1, 4_000) else ["common"]) for key in range(size)]
    )

    building = Job(catalogue.passing(rare))
    assert not any(building.step() for _ in range(5))
    update(catalogue, size + 1, [entry(1), *(entry(key, ["rare"]) for key in (2, 4_999, size))])
    building.advance(60)
    assert len(building.result) == size + 1
    assert passing(catalogue, rare) == [2, 4_000, 4_999, size]


def test_a_mask_that_fails_midway_is_made_again(monkeypatch):
    catalogue, wanted = Catalogue(), Filter(("x",))
    update(catalogue, 200, [entry(key, ["x"]) for key in range(200)])
    first, second = Job(catalogue.passing(wanted)), Job(catalogue.passing(wanted))
    assert [first.step(), second.step()] == [False, False]
    with monkeypatch.context() as failing:
        failing.setattr(catalogue.by_category, "_append", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            first.step()
    with pytest.raises(RuntimeError, match="another caller"):
        second.step()
    assert passing(catalogue, wanted) == list(range(200))


def test_a_large_edit_moves_items_both_ways():
    catalogue, size = Catalogue(), 300
    for step in (2, 3):
        update(catalogue, size, [entry(key, [] if key % step else ["x"]) for key in range(size)])
        finish(catalogue.by_category.catch_up())
        assert catalogue.by_category.holders("x").tolist() == list(range(0, size, step))


def test_conditions_follow_an_attribute_that_grows_common_and_rare_again():
    catalogue, size, chance, values = Catalogue(), 20_000, random.Random(0), {}
    for count, share in [(size, 0.02), (size, 0.95), (300, 0.5), (1, 1), (size, 0.05)]:
        keys = chance.sample(range(size), count)
        edited = {
            key: chance.choice([*VALUES, *4 * [7, 0]]) if chance.random() < share else None for key in keys
        }
        values |= edited
        update(catalogue, size, [entry(key, value=value) for key, value in edited.items()])
        for text in ("a=7", "a=de", "a<7.5"):
            meeting = set(map(repr, MEETS[text]))
            assert passing(catalogue, where(text)) == [
                key for key in range(size) if repr(values[key]) in meeting
            ]


def test_a_mask_that_edits_overtake_fits_the_catalogue_as_it_is():
    catalogue, size, wanted = Catalogue(), 5_000, where("a=7")
    update(catalogue, size, [entry(key, value=7) for key in range(size)])

    asking, turn = Job(catalogue.passing(wanted)), 0
    while not any(asking.step() for _ in range(20)):
        turn += 1
        assert turn < size
        edits = [entry(key, hidden=True, value=turn) for key in range(200)]
        update(catalogue, size + turn, [*edits, entry(size + turn - 1)])
    assert len(asking.result) == len(catalogue)
    assert np.flatnonzero(asking.result).tolist() == list(range(200, size))


def test_an_item_that_vanishes_can_return_under_its_key_or_another():
    catalogue, there = Catalogue(), entry(0, ["x"], value=7)
    for edit, keys in [(there, [0]), (item(0, id=None), []), (there, [0])]:
        update(catalogue, 1, [edit])
        assert list(catalogue.keys.values()) == passing(catalogue, where("a=7")) == keys
        assert passing(catalogue, Filter(("x",))) == keys
    update(catalogue, 2, [item(1, id=there.id)])
    update(catalogue, 2, [item(0, id=None)])
    assert catalogue.keys == {there.id: 1}


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 4), st.booleans()), max_size=12))
def test_the_order_of_times_follows_every_edit(edits):
    async def follow():
        catalogue, times = Catalogue(), []
        for key, time, is_asked in edits:
            key = min(key, len(times))
            times[key : key + 1] = [time]
            update(catalogue, len(times), [item(key, added_at=time)])
            if is_asked:
                order = await Scheduler().newest_first(catalogue.by_time)
                assert order.tolist() == sorted(range(len(times)), key=times.__getitem__)[::-1]

    asyncio.run(follow())
