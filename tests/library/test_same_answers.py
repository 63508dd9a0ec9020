"""For one seed, the library, the routes, `export` and `evaluate` agree to the last digit."""

import json
import math

import numpy as np
import pandas as pd
import pytest

from penchant import Recommender
from penchant.recommender.new_items import NO_EVIDENCE, NewItems
from penchant.synthetic import dated, generate
from penchant.times import DAY, HOUR, MINUTE
from tests.support.client import Client
from tests.support.dated import END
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
    {"explain": True, "at": END + 5 * MINUTE},
    {"k": 300, "at": END + 3 * DAY},
]


@pytest.fixture(scope="module")
def frames():
    """Ratings in order of time, of which the last name some items for the first time."""
    planted = dated(generate(USERS, ITEMS, 4_500, genres=4), end=END)
    data = planted.data
    times = np.where(data.items % 40 == 9, END - data.users.astype(np.int64) * HOUR, data.times)
    ratings = pd.DataFrame(
        {"user": data.users, "item": data.items, "rating": data.values, "timestamp": times}
    )
    ratings = ratings.sort_values("timestamp", kind="stable")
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
    unsaid = {"source": found.source, "because": [], "reason": None}
    assert as_json(list(found)) == [unsaid | one for one in answer["items"]]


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
        for at in ({}, {"at": END}):
            assert as_json(model.explain(*pair, **at)).items() <= api.get("explain", *pair, **at).items()

    exported = installation.run("export", "--recommendations", "-k", 300, "--format", "jsonl", "-").stdout
    lists = pd.DataFrame(model.recommend(model.user_ids, k=300).columns()).drop(columns="title")
    assert list(map(json.loads, exported.splitlines())) == lists.to_dict("records")


def test_the_routes_and_export_give_what_the_library_gives(frames, tmp_path, database_url):
    ratings, items, seen = frames
    model = Recommender.fit(ratings, items, seen, attributes=["price"], seed=SEED)
    assert len(model.loaded.model.ranker.network)
    assert len({model.predict("0", item).rating for item in [*NEW, "unheard-of"]}) == 4
    with Installation(tmp_path, database_url=database_url) as installation:
        load(installation, ratings=ratings, seen=seen, items=items)
        installation.run("train", "--seed", SEED)
        with Client(installation.serve("--no-trainer").url, installation.key) as api:
            users, asked = ["0", "3", "4", "onlooker", "ann"], ["0", "2", "259", *NEW, "debut"]
            assert_same_answers(model, api, installation, users, asked)

            before = model.predict("4", NEW[0])
            # Each is a user, an item, any rating, and the minutes after the end of the fitted events.
            later = [("ann", "0", 5, 1), ("ann", "1", 1.5, 2), ("3", "250", 4, 3), ("0", "debut", 5, 0)]
            later += [("ann", "0", 2, 4), ("ann", "0", 5, -9), ("ann", "0", None, 5), ("ann", "8", None, -3)]
            later += [("4", "0", None, 1), ("onlooker", "1", None, 2), ("onlooker", "5", None, 2)]
            later += [(user, NEW[0], 1, 4) for user in ("0", "1", "ann")]
            later += [(f"{n}", "debut", 5 if n % 2 else None, n) for n in range(10, 40)]
            later += [(f"fresh-{n}", "259", 5 if n % 2 else None, -n) for n in range(20)]
            for user, item, rating, minutes in later:
                at = END + minutes * MINUTE
                if rating is None:
                    model.see(user, item, at=at)
                    api.see(user, item, seen_at=at)
                else:
                    model.rate(user, item, rating, at=at)
                    api.rate(user, item, rating, rated_at=at)
            assert model.predict("4", NEW[0]).rating < before.rating - 0.3
            assert model.explain("nobody", "debut").score > 10 * model.explain("nobody", NEW[1]).score
            assert model.recommend("ann", at=END + 5 * MINUTE) != model.recommend("ann")
            model.save(tmp_path / "saved")
            for one in (model, Recommender.load(tmp_path / "saved")):
                assert_same_answers(one, api, installation, users, asked)


def test_evaluate_measures_a_library_that_lives_through_the_events(frames, tmp_path, monkeypatch):
    ratings, items, _ = frames
    with Installation(tmp_path) as installation:
        load(installation, ratings=ratings, items=items)
        printed = json.loads(
            installation.run("evaluate", "--algorithm", "dwbmf", "--seed", SEED, "--json").stdout
        )
    figures, past, future = printed["mean"]["model"], ratings[:CUT], ratings[CUT:]
    assert printed["split"] == "time"
    # A replay rates an item that is newer than the model by its categories alone, and folds in everybody.
    monkeypatch.setattr(NewItems, "gather", lambda *_: NO_EVIDENCE)
    model = Recommender.fit(past, items, algorithm="dwbmf", seed=SEED)
    model.loaded.revision = -1
    assert len(model.loaded.model.ranker.network)

    to_come, errors, sources, recalls = set(items["item"]) - set(past["item"].astype(str)), [], [], []
    for at, events in future.astype({"item": str}).groupby("timestamp"):
        predictions = model.predict(events)
        errors += list(predictions.ratings - events["rating"])
        sources += predictions.sources
        for user, liked in events[events["rating"] >= 4].groupby("user")["item"]:
            recalls.append(liked.isin(model.recommend(user, at=at, exclude=to_come).items).mean())
        for event in events.itertuples():
            model.rate(event.user, event.item, event.rating, at=at)
            to_come.discard(event.item)
    assert sources.count("user_average") > 50
    assert figures["rmse"] == pytest.approx(math.sqrt(np.square(errors).mean()))
    assert figures["mae"] == pytest.approx(np.abs(errors).mean())
    assert figures["recall"] == pytest.approx(np.mean(recalls))
