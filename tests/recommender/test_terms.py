import random

import numpy as np
import pytest

from penchant.interactions import History
from penchant.model.likeness import full_likeness
from penchant.model.query import Query
from penchant.model.scoring import BY_CONTENT, BY_POPULAR, ask
from penchant.model.terms import MOST_TERMS, holders, likeness_in_words
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.steps import finish
from tests.support.catalogues import item, update
from tests.support.models import dataset, trained


def terms_of(catalogue):
    finish(catalogue.by_term.catch_up())
    return catalogue.by_term.terms


def indexed(items):
    update(catalogue := Catalogue(), len(items), items)
    return terms_of(catalogue)


def postings_of(terms, key):
    """Return, for each of an item's terms, the items that have it and the logarithm of their number."""
    count, *numbers = terms.of_items[key] if key < len(terms.of_items) else [0]
    return [
        (sorted(terms.postings[slice(*holders(terms, term))].tolist()), terms.log_counts[term])
        for term in numbers[:count]
    ]


@pytest.mark.parametrize("seed", range(4))
def test_after_any_edits_it_equals_a_fresh_index(seed):
    chance, catalogue, items = random.Random(seed), Catalogue(), []

    def draw(key, era):
        words = [f"w{era + int(chance.expovariate(0.2))}" for _ in range(chance.choice([0, 1, 3, 25]))]
        categories = [f"w{era + number}" for number in chance.sample(range(9), chance.choice([0, 1, 8]))]
        described = item(key, title=" ".join(words) or None, categories=categories)
        return item(key, id=None) if chance.random() < 0.1 else described

    for era in range(60):
        size = len(items) + chance.randint(1, 4)
        edited = chance.sample(range(len(items)), chance.randint(0, len(items)))
        changed = {key: draw(key, era) for key in [*edited, *range(len(items), size)]}
        items = [changed.get(key) or items[key] for key in range(size)]
        update(catalogue, size, list(changed.values()))
        if chance.random() < 0.5:
            next(catalogue.by_term.catch_up(), None)
        elif era % 3 == 0:
            found, fresh = terms_of(catalogue), indexed(items)
            assert found.log_size == fresh.log_size
            assert all(postings_of(found, key) == postings_of(fresh, key) for key in range(size))


def test_which_terms_count():
    terms = indexed(
        [
            item(0, title="Amélie 2 drama", categories=["comedy"]),
            item(1, title="AMELIE"),
            item(2, title="Rocky 2 comedy", categories=["drama"]),
            item(3, title=" ".join(f"word{number}" for number in range(40)), categories=["comedy"]),
        ]
    )
    assert [likeness_in_words(terms, 0, other) > 0 for other in (1, 2, 3)] == [True, False, True]
    assert terms.of_items[:, 0].tolist() == [3, 1, 3, MOST_TERMS]


def test_a_year_alone_makes_no_match_but_adds_to_one():
    titles = ["Tornado 1996", "Maximum Risk 1996", "Tornado 1996", "Tornado 1984"]
    terms, model = (
        indexed([item(key, title=title) for key, title in enumerate(titles)]),
        trained(dataset([(0, 4, 5)])).model,
    )
    profile, items = model.fold_in(History.of([0], [5])), np.arange(1, 4, dtype=np.int32)
    assert model.score(model.scorer(terms=terms), profile, items, Query(1, items > 0))[1].tolist() == [
        BY_POPULAR,
        BY_CONTENT,
        BY_CONTENT,
    ]
    own = ask(model.scorer(terms=terms), profile.asking(Query(1, items > 0))).terms
    assert full_likeness(own, terms, 2) > full_likeness(own, terms, 3)


def test_memory_follows_the_entries_and_not_their_past():
    """Each week all items get a label and lose it, and then one gets a word that takes its place."""
    catalogue, size = Catalogue(), 200
    titles = ["plain"] * size

    def index(titles):
        update(catalogue, size, [item(key, title=title) for key, title in enumerate(titles)])
        return terms_of(catalogue)

    for week in range(100):
        index([f"{title} sale{week}" for title in titles])
        index(titles)
        titles[week] = f"own{week}"
        terms = index(titles)
    fresh = indexed([item(key, title=title) for key, title in enumerate(titles)])
    assert all(postings_of(terms, key) == postings_of(fresh, key) for key in range(size))
    assert sum(array.nbytes for array in terms[:4]) < 2 * sum(array.nbytes for array in fresh[:4])
