"""A list says truly what made it, a dislike is never that, and pages fit together."""

import pytest

from tests.support.client import ids_of
from tests.support.dated import END

USERS = [f"u{number}" for number in range(0, 120, 6)]
ITEMS = [f"i{number}" for number in range(80)]
PERSONAL = {"history", "content"}
OPTIONS = [{}, {"one_per_group": True}, {"diversity": 0.7}, {"category": ["genre-1"]}, {"rank_by": "rating"}]


def visit(api, item, stars, **options):
    return api.post("recommend", body={"ratings": [{"item": item, "rating": stars}]} | options)


def test_the_lowest_rating_lifts_no_neighbour_and_the_highest_does(api):
    plain, lifted, in_top = ids_of(api.post("recommend", body={"k": 100})), [], []
    for item in ITEMS[:20]:
        places = {one: place for place, one in enumerate(one for one in plain if one != item)}
        hating, loving = (ids_of(visit(api, item, stars, k=100)) for stars in (1, 5))
        for neighbour in ids_of(api.get("similar", item, k=3)):
            lifted.append(hating.index(neighbour) < places[neighbour] - 1)
            in_top.append(neighbour in loving[:10])
    assert sum(lifted) <= 0.05 * len(lifted)
    assert sum(in_top) > 0.8 * len(in_top)


@pytest.mark.parametrize("rank_by", ["relevance", "rating"])
def test_no_dislike_is_a_lists_reason(api, rank_by):
    given, cited = set(), set()
    for user in USERS:
        given |= set(api.ratings_of(user).values())
        for one in api.get("recommend", user, k=30, explain=True, rank_by=rank_by, at=END)["items"]:
            cited |= {cause["rating"] for cause in one["because"]}
            assert bool(one["because"]) == (one["reason"] in PERSONAL)
    assert given == {1, 2, 3, 4, 5}
    assert {4, 5} <= cited <= {3, 4, 5}


def test_a_list_from_dislikes_alone_is_not_personal_and_explain_shows_their_effect(api, user):
    api.rate(user, "i0", 1)
    answer = api.get("recommend", user, k=100, explain=True)
    assert answer["source"] == "popular"
    assert {one["reason"] for one in answer["items"]} <= {"popular", "trend"}
    [cause] = api.get("explain", user, ids_of(api.get("similar", "i0"))[0])["because"]
    assert (cause["item"], cause["relevance_effect"] < 0) == ("i0", True)


@pytest.mark.parametrize("options", OPTIONS[:4], ids=str)
def test_a_page_is_personal_only_if_one_of_its_items_is(api, user, options):
    api.see(user, "i41", seen_at="2001-01-01")
    sources = set()
    for offset in range(20):
        page = {"k": 2, "offset": offset} | options
        explained = api.get("recommend", user, explain=True, **page)
        is_personal = any(one["reason"] in PERSONAL for one in explained["items"])
        plain, ranked = (
            api.get("recommend", user, **page),
            api.post("rank", body={"user": user, "items": ITEMS} | page),
        )
        sources.add(source := "personal" if is_personal else "popular")
        assert explained["source"] == plain["source"] == ranked["source"] == source, offset
    assert sources == {"personal", "popular"}


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_pages_fit_together_and_rank_gives_the_same(api, user, options):
    api.rate(user, "i2", 1)
    api.see(user, "i5")
    for person in (user, "u3", "newcomer"):
        whole = api.get("recommend", person, k=100, **options)
        pages = [api.get("recommend", person, k=9, offset=start, **options) for start in range(0, 81, 9)]
        assert [one for page in pages for one in page["items"]] == whole["items"]
        assert len(set(ids_of(whole))) == len(whole["items"]) > 9
        assert api.post("rank", body={"user": person, "items": ITEMS[::-1]} | options) == whole
