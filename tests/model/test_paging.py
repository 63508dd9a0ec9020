import numpy as np

from penchant.model.query import Query

EVERYTHING = np.ones(700, bool)


def test_diversity_mixes_genres_and_keeps_pages_stable(model, planted):
    def genres(diversity):
        lists = (
            model.recommend(model.scorer(), model.profile(user), Query(10, EVERYTHING, diversity=diversity))
            for user in range(50)
        )
        return np.mean([len(set(planted.item_genres[found.items])) for found in lists])

    assert genres(0.8) > genres(0) + 1
    pages = [
        model.recommend(model.scorer(), model.profile(1), Query(k, EVERYTHING, at, diversity=0.5))
        for k, at in ((30, 0), (10, 20))
    ]
    assert pages[0].items[20:].tolist() == pages[1].items.tolist()
