"""From no ratings to personal lists, against any deployment that has a background trainer."""

import random

from tests.support.servers import wait_for

GENRES = {genre: [f"{genre}-{number}" for number in range(12)] for genre in ("sf", "crime")}


def two_camps(people=30):
    """Make ratings in which each person picks and loves one genre, and tries and hates the other."""
    chance, rows = random.Random(0), []
    for loved, hated in (("sf", "crime"), ("crime", "sf")):
        for user in (f"{loved}-fan-{number}" for number in range(people)):
            rows += [(user, item, chance.choice([4, 5, 5])) for item in chance.sample(GENRES[loved], 7)]
            rows += [(user, item, chance.choice([1, 1, 2])) for item in chance.sample(GENRES[hated], 3)]
    return rows


def run_scenario(api, reader=None):
    """Write through `api` and read through `reader`, which may be another replica. Both are Clients."""
    reader = reader or api
    rows = two_camps()
    assert api.rate_all(rows) == {"accepted": len(rows), "ignored": 0}

    # No fold-in can give an item co-rating neighbours, so this waits for a training.
    wait_for(lambda: reader.get("similar", "sf-0")["source"] == "co_rating")
    for genre in GENRES:
        user = f"{genre}-fan-0"
        answer = reader.get("recommend", user, k=3)
        listed = [one["item"] for one in answer["items"]]
        assert (answer["source"], answer["stale"], len(listed)) == ("personal", False, 3)
        assert answer["model_version"] is not None
        assert set(listed) <= set(GENRES[genre]) - reader.ratings_of(user).keys()

    api.rate_all([("ann", "sf-0", 5), ("ann", "sf-1", 5), ("ann", "crime-0", 1), ("ann", "crime-1", 1)])
    loved, hated = reader.predict("ann", "sf-5"), reader.predict("ann", "crime-5")
    assert (loved["source"], hated["source"]) == ("personal", "personal")
    assert loved["rating"] > hated["rating"] + 1

    first, second = reader.recommend("ann", k=2)
    assert first in GENRES["sf"]
    api.rate("ann", first, 5)
    api.patch(second, hidden=True)
    assert not {first, second} & set(reader.recommend("ann", k=100))
    api.patch(second, hidden=False)

    assert api.delete("users", "ann") == 1
    assert reader.ratings_of("ann") == {}
    assert reader.get("recommend", "ann")["source"] == "popular"
