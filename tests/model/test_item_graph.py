import numpy as np
import pytest

from penchant.model.item_graph import MIN_SUPPORT, dislike_threshold
from penchant.scale import Scale


def test_a_dislike_lies_below_the_middle_of_the_scale_and_below_every_like():
    assert dislike_threshold(Scale(0.5, 5), 3.75) == 2.75
    assert dislike_threshold(Scale(1, 10), 3.5) == 3.5


def test_neighbours_share_a_genre_and_rest_on_three_people(model, planted):
    data = planted.data
    interacted = np.zeros((data.user_count, data.item_count), int)
    interacted[data.users, data.items] = 1
    together = interacted.T @ interacted
    similar = [model.similar(item, model.interaction_counts()).items for item in range(700)]
    for item in range(700):
        assert (together[item, similar[item]] >= MIN_SUPPORT).all()
    assert np.mean([planted.item_genres[similar[item][:5]] == item % 8 for item in range(40)]) > 0.8


@pytest.mark.parametrize("item", [-1, 700])
def test_an_unknown_item_has_no_neighbours(model, item):
    assert len(model.similar(item, model.interaction_counts()).items) == 0
