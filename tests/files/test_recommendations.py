import pytest

from penchant.errors import PenchantError
from penchant.files.recommendations import recommendations
from penchant.settings import Settings
from penchant.trainer.background.job import train_once
from tests.support.service import running_service
from tests.support.stored import write_planted


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("service")) as service:
        yield service.stock()


@pytest.mark.parametrize("rank_by", ["relevance", "rating"])
def test_exported_lists_are_the_routes(workshop, rank_by):
    api, user = workshop.api, f"by-{rank_by}"
    api.rate_all([(user, "sf-0", 5), ("sf-fan-1", f"{user}-item", 5), (f"{user}-erased", "sf-0", 1)])
    api.see("sf-fan-2", api.recommend("sf-fan-2")[0], dismissed=True)
    api.patch(f"{user}-hidden", hidden=True)
    api.delete("users", f"{user}-erased")
    exported = {}
    for who, *row in recommendations(workshop.settings, 1000, rank_by):
        exported.setdefault(who, []).append(tuple(row))
    assert f"{user}-erased" not in exported
    assert {user, "crime-fan-29"} <= exported.keys()
    for who in {user, *list(exported)[:20]}:
        listed = api.get("recommend", who, k=1000, rank_by=rank_by)["items"]
        assert exported[who] == [
            (n, one["item"], one["score"], one["rating"]) for n, one in enumerate(listed, 1)
        ]


def test_without_a_model_there_is_nothing_to_export(tmp_path):
    with pytest.raises(PenchantError, match="penchant train"):
        recommendations(Settings(data_dir=tmp_path), 10, "relevance")


def test_an_export_stops_when_the_database_is_replaced(store, settings):
    write_planted(store)
    train_once(store, settings)
    rows = recommendations(settings, 10, "relevance")
    with store.change() as change:
        change.state = change.state._replace(epoch="another")
    with pytest.raises(PenchantError, match="replaced"):
        next(rows)
