"""A shop that only sends seen events gets lists, and is told that no rating is predicted."""

import json

import pandas as pd
import pytest

from penchant import PenchantError, Recommender
from tests.support.client import Client, ids_of
from tests.support.scenario import GENRES, two_camps
from tests.support.servers import wait_for

PURCHASES = [{"user": user, "item": item} for user, item, rating in two_camps() if rating > 3]


def test_from_seen_events_to_lists_and_then_the_first_rating(installation, database_url):
    installation.settings["database_url"] = database_url
    with Client(installation.serve().url, installation.key) as api:
        api.post("seen", body=PURCHASES)
        wait_for(api.version)
        api.see("ann", "sf-0")
        lists = [
            api.get("recommend", "ann", k=3, explain=True),
            api.get("recommend", "sf-fan-0", k=3),
            api.post("recommend", body={"items": ["sf-1"], "k": 3}),
            api.post(
                "rank", body={"user": "ann", "items": ["unheard-of", *GENRES["crime"], *GENRES["sf"]], "k": 1}
            ),
        ]
        for answer in lists:
            assert answer["source"] == "personal"
            assert set(ids_of(answer)) <= set(GENRES["sf"])
        [cause] = lists[0]["items"][0]["because"]
        assert (cause["item"], cause["rating"], cause["rating_effect"]) == ("sf-0", None, 0)
        lists += [
            api.get(*path) for path in (["popular"], ["latest"], ["similar", "sf-0"], ["recommend", "bob"])
        ]
        lists += [api.post("rank", body={"user": "ann", "items": ["unheard-of"]})]
        lists += [api.get("recommend", "ann", diversity=0.5), api.get("items")]
        assert all({one["rating"] for one in answer["items"]} == {None} for answer in lists)
        assert api.get("recommend", "ann", rank_by="rating") == api.get("recommend", "ann")

        [paired] = api.post("predict", body={"pairs": [{"user": "ann", "item": "sf-1"}]})["predictions"]
        explained = api.get("explain", "ann", ids_of(lists[0])[0])
        assert {one["source"] for one in (paired, explained, api.predict("ann", "sf-1"))} == {"no_model"}
        assert (explained["reason"], explained["members"]) == ("history", [])

        exported = installation.run("export", "--recommendations", "-k", 3, "--format", "jsonl", "-").stdout
        rows = [row for row in map(json.loads, exported.splitlines()) if row["user"] == "ann"]
        assert [(row["item"], row["rating"]) for row in rows] == [(item, None) for item in ids_of(lists[0])]

        metrics = api.http.get("/metrics").text
        assert 'penchant_held_out_ndcg{of="model"}' in metrics
        assert "penchant_held_out_rmse{" not in metrics
        version = api.get("admin", "models")["versions"][-1]
        assert (version["ratings"], version["curves"], version["member_weights"]) == (0, [], [])
        assert api.get("status")["last_training"]["outcome"] != "failed"

        api.rate("ann", "sf-1", 5)
        assert "sf-1" not in api.recommend("ann", k=100)
        assert api.get("statistics")["live_samples"] == 0
        api.http.post("/admin/train").raise_for_status()
        wait_for(lambda: api.get("admin", "models")["versions"][0]["ratings"])
        wait_for(lambda: api.predict("ann", "sf-1")["source"] != "no_model", 30)
        answer = api.get("recommend", "crime-fan-0", k=3)
        assert set(ids_of(answer)) <= set(GENRES["crime"])
        assert all(1 <= one["rating"] <= 5 for one in answer["items"])


def test_the_library_needs_no_ratings_either(tmp_path):
    model = Recommender.fit(seen=pd.DataFrame(PURCHASES), scale=(1, 10), progress=False)
    model.see("ann", "sf-0")
    model.rate("bob", "crime-0", 9)
    model.save(tmp_path)
    loaded = Recommender.load(tmp_path)
    for user, genre in {"ann": "sf", "bob": "crime", "crime-fan-0": "crime"}.items():
        found = model.recommend(user, k=3)
        assert (found.source, found.ratings) == ("personal", [None] * 3)
        assert set(found.items) <= set(GENRES[genre])
        assert loaded.recommend(user, k=3) == loaded.recommend([user], k=3)[user] == found
    assert set(loaded.predict(pd.DataFrame(PURCHASES)).sources) == {"no_model"}
    with pytest.raises(PenchantError, match="has no seen events"):
        Recommender.fit(seen=pd.DataFrame(PURCHASES)[:0], progress=False)
