"""Titles and categories count from the moment that they are written."""

import pytest

from tests.support.client import ids_of

# Of i0, whose title and category it has.
SEQUEL = {"title": "Saga0x0 volume0 returns", "categories": ["genre-0"]}


@pytest.fixture
def item(cinema, user):
    yield user
    cinema.api.delete("items", user)
    cinema.api.delete("users", user)


def listed(api, **visitor):
    return api.post("recommend", body={"k": 100, "explain": True} | visitor)


def entry(answer, item):
    return answer["items"][ids_of(answer).index(item)]


def test_a_described_item_reaches_its_fans_and_follows_edits(cinema, user, item):
    api = cinema.api
    api.rate(user, "i0", 5)
    fan, other = {"ratings": [{"item": "i0", "rating": 5}]}, {"ratings": [{"item": "i5", "rating": 5}]}
    before = listed(api, **fan)
    api.patch(item, **SEQUEL)
    for answer in (api.get("recommend", user, explain=True), listed(api, **fan)):
        assert item in ids_of(answer)[:10]
        found = entry(answer, item)
        assert (found["reason"], [one["item"] for one in found["because"]]) == ("content", ["i0"])
    assert item in ids_of(listed(api, **other))[-10:]

    api.patch(item, title="Saga1x0 volume5 returns", categories=["genre-1"])
    assert item in ids_of(listed(api, **other))[:10]
    assert item in ids_of(listed(api, **fan))[-10:]
    api.call("PUT", "items", item, body={})
    assert entry(listed(api, **other), item)["reason"] == "popular"
    api.delete("items", item)
    assert listed(api, **fan) == before


def test_a_cart_with_only_a_new_item_gets_like_ones(cinema, item):
    api = cinema.api
    api.patch(item, title="Saga2x7 volume62 returns", categories=["genre-2"])
    answer = listed(api, items=[item], k=5)
    assert (answer["source"], ids_of(answer)[0]) == ("personal", "i62")
    for alike in (entry(answer, "i62"), entry(answer, "i58")):
        assert (alike["reason"], alike["because"][0]["item"]) == ("content", item)

    for genre in (3, 1):
        api.call("PUT", "items", item, body={"categories": [f"genre-{genre}"]})
        answer = listed(api, items=[item], k=5)
        assert (answer["source"], {int(one[1:]) % 4 for one in ids_of(answer)}) == ("personal", {genre})

    api.call("PUT", "items", item, body={"title": "Unlike anything"})
    assert listed(api, items=[item])["source"] == "popular"


def test_a_dislike_does_not_bring_what_is_described_alike(cinema, item):
    cinema.api.patch(item, **SEQUEL)
    answer = listed(cinema.api, ratings=[{"item": "i0", "rating": 1}])
    assert item in ids_of(answer)[-10:]
    assert entry(answer, item)["reason"] == "popular"
