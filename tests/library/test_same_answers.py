"""For one seed, the library, the routes, `export` and `evaluate` agree to the last digit."""

import json
import math

import numpy as np
import pandas as pd
import pytest

from penchant import Recommender
from penchant.synthetic import generate
from tests.support.client import Client
from tests.support.servers import Installation

SEED, USERS, ITEMS, CUT = 7, 150, 260, 3_600
NEW = ["unrated-0", "unrated-1", "unrated-2"]
OPTIONS = [
    {},
    {"k": 300},
    {"k": 300, "rank_by": "rating"},
    {"category": ["genre-0", "genre-1"], "where": ["price<=30"], "exclude": ["0"], "offset": 2},
    {"one_per_group": True, "diversity": 0.5, "include_rated": True},
    {"explain": True, "k": 4},
]


@pytest.fixture(scope="module")
def frames():
    """Ratings in order of time, of which the last name some items for the first time."""
    planted, chance = generate(USERS, ITEMS, 4_500, genres=4), np.random.default_rng(0)
    data = planted.data
    ratings = pd.DataFrame({"user": data.users, "item": data.items, "rating": data.values})
    ratings = ratings.iloc[np.argsort(chance.random(len(data)) + (data.items % 40 == 9))]
    ratings["timestamp"] = 1_600_000_000 + np.arange(len(ratings))
    seen = pd.DataFrame({"user": [3, 4, "onlooker"], "item": [250, 0, 1], "dismissed": [False, True, False]})
    items = pd.DataFrame({"item": [*map(str, range(ITEMS)), *NEW]})
    items["title"] = [f"Story {number % 50}" for number in items.index]
    items["categories"] = [f"genre-{genre}" for genre in (*planted.item_genres, 0, 1, 2)]
    items["group"], items["price"], items["hidden"] = items.index // 3, items.index % 60, items.index == 2
    return ratings, items, seen.astype({"user": str})


def load(installation, **frames):
    for name, frame in frames.items():
        frame.to_csv(installation.folder / f"{name}.csv", index=False)
        options = {"ratings": [], "seen": ["--seen"], "items": ["--items", "--attribute", "price"]}[name]
        installation.run("import", f"{name}.csv", *options)


def as_json(value):
    if hasattr(value, "_asdict"):
        return {name: as_json(part) for name, part in value._asdict().items()}
    return [as_json(part) for part in value] if isinstance(value, list | tuple) else value


def assert_same_list(found, answer):
    assert found.source == answer["source"]
    assert as_json(list(found)) == [{"source": found.source, "because": []} | one for one in answer["items"]]


def assert_same_answers(model, api, installation, users, items):
    for options in OPTIONS:
        together = model.recommend(users, **options)
        for user in users:
            assert_same_list(model.recommend(user, **options), api.get("recommend", user, **options))
            ranked = api.post("rank", body={"user": user, "items": items} | options)
            assert_same_list(model.rank(user, items, **options), ranked)
            assert together[user] == model.recommend(user, **options)
    for item in items:
        assert_same_list(model.similar(item, k=300), api.get("similar", item, k=300))
    pairs = [(user, item) for user in users for item in items]
    served = api.post("predict", body={"pairs": [{"user": user, "item": item} for user, item in pairs]})
    assert as_json(list(model.predict(*zip(*pairs, strict=True)))) == served["predictions"]
    for pair in pairs:
        assert as_json(model.predict(*pair)).items() <= api.predict(*pair).items()
        assert as_json(model.explain(*pair)).items() <= api.get("explain", *pair).items()

    exported = installation.run("export", "--recommendations", "-k", 300, "--format", "jsonl", "-").stdout
    lists = pd.DataFrame(model.recommend(model.user_ids, k=300).columns()).drop(columns="title")
    assert list(map(json.loads, exported.splitlines())) == lists.to_dict("records")


def test_the_routes_and_export_give_what_the_library_gives(frames, tmp_path, database_url):
    ratings, items, seen = frames
    model = Recommender.fit(ratings, items, seen, attributes=["price"], seed=SEED)
    assert len({model.predict("0", item).rating for item in [*NEW, "unheard-of"]}) == 4
    with Installation(tmp_path, database_url=database_url) as installation:
        load(installation, ratings=ratings, seen=seen, items=items)
        installation.run("train", "--seed", SEED)
        with Client(installation.serve("--no-trainer").url, installation.key) as api:
            users, asked = ["0", "3", "4", "onlooker", "ann"], ["0", "2", "259", *NEW, "debut"]
            assert_same_answers(model, api, installation, users, asked)

            before = model.predict("4", NEW[0])
            later = [("ann", "0", 5), ("ann", "1", 1.5), ("3", "250", 4), ("0", "debut", 5), ("ann", "0", 2)]
            for rating in [*later, *((user, NEW[0], 1) for user in ("0", "1", "ann"))]:
                model.rate(*rating)
                api.rate(*rating)
            assert model.predict("4", NEW[0]).rating < before.rating - 0.3
            model.save(tmp_path / "saved")
            for one in (model, Recommender.load(tmp_path / "saved")):
                assert_same_answers(one, api, installation, users, asked)


def test_evaluate_measures_what_the_library_gives(frames, tmp_path):
    ratings, items, _ = frames
    with Installation(tmp_path) as installation:
        load(installation, ratings=ratings, items=items)
        printed = installation.run("evaluate", "--split", "time", "--seed", SEED, "--json").stdout
    figures, past, future = json.loads(printed)["mean"]["model"], ratings[:CUT], ratings[CUT:]
    model = Recommender.fit(past, items, seed=SEED)

    predictions = model.predict(future)
    assert predictions.sources.count("user_average") > 50
    assert figures["rmse"] == pytest.approx(math.sqrt(((predictions.ratings - future["rating"]) ** 2).mean()))
    without_categories = Recommender.fit(past, seed=SEED).predict(future)
    assert figures["mae"] != pytest.approx(abs(without_categories.ratings - future["rating"]).mean())

    likes = future[future["rating"] >= 4].astype(str).groupby("user")["item"].agg(set)
    lists = model.recommend(likes.index)
    recalls = [len(liked & set(lists[user].items)) / len(liked) for user, liked in likes.items()]
    assert figures["recall"] == pytest.approx(np.mean(recalls))
