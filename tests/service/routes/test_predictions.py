import asyncio

import pytest

from penchant.service import limits
from penchant.service.live.reading import Reading
from penchant.service.live.view import LiveView
from penchant.service.routes.predictions import predict_pairs
from penchant.service.schemas.requests import Pair, Pairs
from penchant.snapshots.storage import SnapshotStore
from tests.support.client import ids_of
from tests.support.scenario import GENRES


@pytest.mark.parametrize(
    ("who", "what", "source"),
    [
        ("sf-fan-0", "sf-0", "personal"),
        ("nobody", "sf-0", "item_average"),
        ("sf-fan-0", "nothing", "user_average"),
        ("nobody", "nothing", "global_average"),
    ],
)
def test_a_prediction_names_what_it_rests_on(api, who, what, source):
    answer = api.predict(who, what)
    low, high = answer["interval"]
    assert answer["source"] == source
    assert 1 <= low <= answer["rating"] <= high <= 5


def test_a_batch_agrees_with_single_predictions(api, user):
    newcomers = [f"{user}-{number}" for number in range(120)]
    api.rate_all([(one, f"sf-{number % 12}", 1 + number % 5) for number, one in enumerate(newcomers)])
    users = ["sf-fan-1", "nobody", *newcomers]
    pairs = [{"user": one, "item": item} for item in ("sf-3", "crime-3", "nothing") for one in users]
    batch = api.post("predict", body={"pairs": pairs})["predictions"]
    assert [{"user": one["user"], "item": one["item"]} for one in batch] == pairs
    for one in batch[::7]:
        single = api.predict(one["user"], one["item"])
        assert (one["rating"], one["source"]) == (pytest.approx(single["rating"]), single["source"])


def test_a_changed_rating_moves_predictions_at_once(api, user):
    api.rate_all([(user, item, 5) for item in GENRES["sf"][:4]])
    before = api.predict(user, "sf-8")["rating"]
    api.rate_all([(user, item, 1) for item in GENRES["sf"][:4]])
    assert api.predict(user, "sf-8")["rating"] < before - 1


def test_an_explanation_comes_from_the_model_that_gave_the_score(api, user):
    api.rate_all([(user, "sf-0", 5), (user, "sf-1", 4.1), (user, "crime-0", 1)])
    api.see(user, "sf-2")
    top = api.get("recommend", user, k=1, explain=True)["items"][0]
    answer = api.get("explain", user, top["item"])
    assert (answer["score"], answer["rating"]) == pytest.approx((top["score"], top["rating"]))
    assert sum(member["weight"] for member in answer["members"]) == pytest.approx(1)
    mixed = sum(member["weight"] * member["rating"] for member in answer["members"])
    assert min(mixed, 5) == pytest.approx(answer["rating"], abs=1e-4)
    own = {"sf-0": 5, "sf-1": 4.1, "crime-0": 1, "sf-2": None}
    because = {reason["item"]: reason["rating"] for reason in answer["because"]}
    assert {"sf-0", "sf-1", "crime-0"} <= because.keys()
    assert because.items() <= own.items()
    assert 1 <= len(top["because"]) <= 3
    assert all(reason in answer["because"] for reason in top["because"])
    assert api.get("explain", user, top["item"], limit=1)["because"] == answer["because"][:1]


def test_nothing_explains_a_unknown_user(api):
    assert api.get("explain", "nobody", "nothing")["because"] == []


def test_a_new_item_starts_from_its_categories_and_follows_its_ratings(workshop):
    api = workshop.api
    fans = [f"sf-fan-{number}" for number in range(10, 30)]
    api.rate_all([(fan, item, rating) for fan in fans for item, rating in (("gem", 5), ("dud", 1))])
    api.call("PUT", "items", body=[{"item": item, "categories": [f"{item}s"]} for item in ("gem", "dud")])
    workshop.train()

    def rating(item):
        return api.predict("nobody", item)["rating"]

    api.patch("newcomer", categories=["gems"])
    assert rating("newcomer") == pytest.approx(rating("gem"), abs=1e-3)
    api.patch("newcomer", categories=["gems", "duds"])
    assert rating("newcomer") == pytest.approx((rating("gem") + rating("dud")) / 2, abs=1e-3)
    start = rating("newcomer")
    assert api.predict("nobody", "newcomer")["source"] == "global_average"

    api.rate_all([(fan, "newcomer", 1) for fan in fans])
    assert rating("newcomer") < start - 1
    assert api.predict("nobody", "newcomer")["source"] == "item_average"
    assert ids_of(api.get("popular", category="gems")) == ["gem", "newcomer"]
    api.post("ratings", "delete", body=[{"user": fan, "item": "newcomer"} for fan in fans])
    assert rating("newcomer") == pytest.approx(start)


def test_other_requests_are_answered_in_the_middle_of_a_large_batch(shop):
    async def count_turns():
        view = LiveView(shop.store, SnapshotStore(shop.settings))
        await view.start()
        pairs = [Pair(user="nobody", item="sf-0")] * limits.BATCH
        batch, turns = asyncio.create_task(predict_pairs(Pairs(pairs=pairs), Reading(view, True))), 0
        while not batch.done():
            await asyncio.sleep(0)
            turns += 1
        await view.stop()
        assert len(batch.result()["predictions"]) == limits.BATCH
        return turns

    assert asyncio.run(count_turns()) >= 20
