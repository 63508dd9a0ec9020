"""The catalogue's time and memory follow its data, and not what is asked. Time is counted in entries read."""

import asyncio
import gc
import tracemalloc
import weakref
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import orjson
import pytest

from penchant.recommender.catalogue import entries
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.catalogue.filters import Filter
from penchant.recommender.catalogue.similarity import ContentSimilarity
from penchant.recommender.lists import ListOptions
from penchant.recommender.recommender import Recommender
from penchant.recommender.steps import finish
from penchant.recommender.users import UserDirectory
from penchant.scale import DEFAULT_SCALE
from penchant.service.live.scheduling import Scheduler
from tests.support.catalogues import item, passing, update, where

SIZE, NAMES = 3_000, 100
EVERY_NAME = where(*(f"a{name}>=0" for name in range(NAMES)))


def described(value):
    return [item(key, attributes={f"a{key % NAMES}": value}) for key in range(SIZE)]


@pytest.fixture
def catalogue():
    update(filled := Catalogue(), SIZE, described(1))
    return filled


@pytest.fixture
def read(monkeypatch):
    """The entries that have been parsed."""
    texts = []
    monkeypatch.setattr(
        entries, "orjson", SimpleNamespace(loads=lambda text: texts.append(text) or orjson.loads(text))
    )
    return texts


def traced():
    # Python's own lists of freed objects count as used until a full collection, which comes at any time.
    gc.collect()
    return tracemalloc.get_traced_memory()


@contextmanager
def memory():
    """Give the bytes that the block kept, and its peak."""
    used = SimpleNamespace()
    tracemalloc.start()
    try:
        yield used
        used.kept, used.peak = traced()
    finally:
        tracemalloc.stop()


def ask_for_each_name(catalogue):
    """Start a request for each attribute, as a worker does."""
    scheduler, lists = Scheduler(), Recommender(UserDirectory(), catalogue, DEFAULT_SCALE, None).lists
    filters = [where(f"a{name}=1") for name in range(NAMES)]
    plans = [lists.popular(None, ListOptions(filter=one)) for one in filters]
    return asyncio.gather(
        *(scheduler.make(plan, catalogue, one, 10) for plan, one in zip(plans, filters, strict=True))
    )


def test_an_entry_is_read_once_whatever_is_asked_and_by_however_many(catalogue, read):
    async def ask_together():
        await ask_for_each_name(catalogue)

    asyncio.run(ask_together())
    assert len(passing(catalogue, where("a7>0"))) == SIZE // NAMES
    assert len(read) == SIZE


def test_conditions_keep_memory_only_for_the_values_that_exist(catalogue):
    with memory() as used:
        for name in range(20):
            assert len(passing(catalogue, where(f"a{name}>0", f"a{name}=1"))) == SIZE // NAMES
            assert not passing(catalogue, where(f"unknown-{name}=1"))
    assert used.kept < 60 * SIZE


def test_an_edit_pays_for_no_condition(catalogue, read):
    assert not passing(catalogue, EVERY_NAME)
    read.clear()
    update(catalogue, SIZE, described(2))
    update(catalogue, SIZE, described(3))
    assert not len(read)
    assert len(passing(catalogue, where("a7=3"))) == SIZE // NAMES
    assert len(read) == 2 * SIZE


def test_many_callers_hold_the_loop_no_longer_than_one(catalogue, read):
    async def most_read_in_a_round():
        callers = ask_for_each_name(catalogue)
        counts = [0]
        while not callers.done():
            await asyncio.sleep(0)
            counts.append(len(read))
        return np.diff(counts).max()

    assert asyncio.run(most_read_in_a_round()) < SIZE // 3


def test_what_items_no_longer_have_is_forgotten():
    catalogue, size = Catalogue(), 500

    def rename_everything(turns):
        for turn in turns:
            names = [f"name{turn}x{key}" for key in range(size)]
            renamed = [
                item(key, title=name, categories=[name, "all"], attributes={name: name})
                for key, name in enumerate(names)
            ]
            update(catalogue, size, renamed)
            finish(catalogue.by_word.catch_up())
            assert passing(catalogue, where(f"{names[7]}={names[7]}")._replace(any_category=("all",))) == [7]
            assert list(map(catalogue.categories, range(size))) == [(name, "all") for name in names]

    with memory() as used:
        rename_everything(range(9))
        before = traced()[0]
        rename_everything(range(9, 17))
    assert used.kept - before < 20 * 8 * size


def test_memberships_are_those_of_the_lists_after_places_are_used_again():
    catalogue, size = Catalogue(), 1_500
    for turn in range(5):
        update(
            catalogue, size, [item(key, categories=[f"{turn}-{key}", str(key % 7)]) for key in range(size)]
        )
    places, numbers = catalogue.memberships()
    order = np.argsort(places, kind="stable")
    listed = [(place, name) for place, names in enumerate(catalogue.combinations) for name in names]
    assert places[order].tolist() == [place for place, _ in listed]
    pairs = set(zip(numbers[order].tolist(), (name for _, name in listed), strict=True))
    assert len(pairs) == len(set(numbers)) == len({name for _, name in listed})


def test_similarity_copies_only_the_terms_that_it_uses():
    catalogue, categories = Catalogue(), [f"category-{number}" for number in range(100)]
    update(catalogue, SIZE, [item(key, categories=categories) for key in range(SIZE)])
    finish(catalogue.by_category.catch_up())
    catalogue.by_category.holders(categories[0])
    with memory() as used:
        assert len(ContentSimilarity(catalogue, 0).within(catalogue.visible)[0])
    assert used.peak < 4 * SIZE * 30


def test_a_catalogue_that_is_replaced_goes_without_the_collector():
    update(catalogue := Catalogue(), 1, [item(0, categories=["x"])])
    assert passing(catalogue, Filter(("x",))) == [0]
    gc.disable()
    try:
        survivor, catalogue = weakref.ref(catalogue), None
        assert survivor() is None
    finally:
        gc.enable()


def test_callers_share_one_sort_which_new_items_and_titles_do_not_outdate(monkeypatch):
    catalogue, sorts, argsort = Catalogue(), [], np.argsort
    monkeypatch.setattr(np, "argsort", lambda *call, **how: sorts.append(call) or argsort(*call, **how))
    update(catalogue, 3, [item(key, added_at=time) for key, time in enumerate([2, 3, 1])])

    async def ask_around_an_edit():
        scheduler = Scheduler()
        early = asyncio.create_task(scheduler.newest_first(catalogue.by_time))
        await asyncio.sleep(0)
        update(catalogue, 4, [item(0, added_at=2, title="Dune"), item(3, added_at=3)])
        late = await asyncio.gather(*(scheduler.newest_first(catalogue.by_time) for _ in range(3)))
        return [order.tolist() for order in (await early, *late)]

    assert asyncio.run(ask_around_an_edit()) == [[1, 0, 2], *3 * [[3, 1, 0, 2]]]
    assert len(sorts) == 1
