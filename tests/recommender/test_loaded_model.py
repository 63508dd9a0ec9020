from penchant.interactions import History
from penchant.recommender import loaded_model
from penchant.recommender.loaded_model import LoadedModel
from penchant.synthetic import generate
from tests.support.models import trained


def test_folded_in_profiles_are_bounded_and_never_outdated(monkeypatch):
    monkeypatch.setattr(loaded_model, "_CACHE_BYTES", 8_000)
    data = generate(60, 2_000, 1_500).data
    loaded = LoadedModel(trained(data, members=2, rank=30).model)
    profile = loaded.model.fold_in(History())
    for user in range(1_000):
        loaded.remember(user, 1, profile)
        loaded.remember(0, 1, profile)
    assert [user for user in range(1_000) if loaded.recall(user, 1)] == [0, 997, 998, 999]
    assert loaded.recall(999, 2) is None

    loaded.remember(5, 1, loaded.model.fold_in(History(data.items, data.values)))
    assert [user for user in range(1_000) if loaded.recall(user, 1)] == [5]
