import asyncio

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from penchant.items import Item
from penchant.store.catalogue import ItemColumns, to_row
from service.catalogue.catalogue import Catalogue
from service.catalogue.filters import Condition, Filter

# Each condition, and the values that meet it.
LONG = 1234567890123456789
VALUES = [7, 7.5, "7", "007", "de", True, 1, ["de", 7], [], LONG, LONG + 1, str(LONG + 1), [LONG]]
MEETS = {
    "a=7": [7, "7", ["de", 7]],
    "a=007": ["007"],
    "a=de": ["de", ["de", 7]],
    "a=true": [True],
    "a=1": [1],
    f"a={LONG}": [LONG, [LONG]],
    f"a={LONG + 1}": [LONG + 1, str(LONG + 1)],
    "a>=7": [7, 7.5, "7", LONG, LONG + 1, str(LONG + 1)],
    "a<7.5": [7, "7", 1],
}
labels = st.lists(st.sampled_from("xyz"), unique=True, max_size=2)
edits = st.tuples(st.integers(0, 5), labels, st.booleans(), st.none() | st.sampled_from(VALUES))
questions = st.tuples(labels, labels, labels, st.lists(st.sampled_from(list(MEETS)), max_size=2))


def entry(key, categories=(), hidden=False, value=None):
    return Item(key, str(key), None, list(categories), None, hidden, {} if value is None else {"a": value}, 0)


def update(catalogue, size, items):
    catalogue.update(size, ItemColumns.of([(*to_row(item), None) for item in items]))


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
            assert catalogue.allowed(wanted).tolist() == [
                passes(one, *categories, conditions) for one in items
            ]


def test_edits_go_on_while_an_index_is_built():
    catalogue, size, rare = Catalogue(), 5_000, Filter(("rare",))
    update(
        catalogue, size, [entry(key, ["rare"] if key in (1, 4_000) else ["common"]) for key in range(size)]
    )

    async def edit_midway():
        building = asyncio.create_task(catalogue.prepare(rare))
        await asyncio.sleep(0)
        assert not building.done()
        update(catalogue, size + 1, [entry(1), *(entry(key, ["rare"]) for key in (2, 4_999, size))])
        await building

    asyncio.run(edit_midway())
    assert np.flatnonzero(catalogue.allowed(rare)).tolist() == [2, 4_000, 4_999, size]


def test_a_large_edit_moves_items_both_ways():
    catalogue, size = Catalogue(), 300
    for step in (2, 3):
        update(catalogue, size, [entry(key, [] if key % step else ["x"]) for key in range(size)])
        assert catalogue.by_category.holders("x").tolist() == list(range(0, size, step))
