from dataclasses import replace

import numpy as np
import pytest

from penchant.interactions import History
from penchant.model.item_graph import MIN_SUPPORT


def test_an_item_both_seen_and_rated_counts_once(model):
    rated = History(np.array([3], np.int32), np.array([5], np.float32))
    once, twice = (model.fold_in(history) for history in (rated, replace(rated, seen=rated.items)))
    assert model.score(once, np.array([11], np.int32)) == model.score(twice, np.array([11], np.int32))


def test_neighbours_share_a_genre_and_rest_on_three_people(model, planted):
    data = planted.data
    interacted = np.zeros((data.user_count, data.item_count), int)
    interacted[data.users, data.items] = 1
    together = interacted.T @ interacted
    for item in range(700):
        assert (together[item, model.similar(item).items] >= MIN_SUPPORT).all()
    assert (
        np.mean([planted.item_genres[model.similar(item).items[:5]] == item % 8 for item in range(40)]) > 0.8
    )


@pytest.mark.parametrize("item", [-1, 700])
def test_an_unknown_item_has_no_neighbours(model, item):
    assert len(model.similar(item).items) == 0
