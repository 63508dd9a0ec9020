import pytest

from tests.support.client import ids_of
from tests.support.scenario import GENRES

EVERYTHING = [item for items in GENRES.values() for item in items]
LISTS = {
    "recommend": lambda api, **options: api.get("recommend", "sf-fan-0", include_rated=True, **options),
    "visitor": lambda api, **options: api.post(
        "recommend", body={"items": ["sf-1"], "include_rated": True} | options
    ),
    "rank": lambda api, **options: api.post(
        "rank", body={"user": "sf-fan-0", "items": EVERYTHING, "include_rated": True} | options
    ),
    "popular": lambda api, **options: api.get("popular", **options),
    "recent": lambda api, **options: api.get("popular", days=7, **options),
    "latest": lambda api, **options: api.get("latest", **options),
    "similar": lambda api, **options: api.get("similar", "sf-11", **options),
}
# Each filter, and whether the item of a genre and a number passes it.
FILTERS = [
    ({"category": ["sf", "odd"]}, lambda genre, n: genre == "sf" or n % 2),
    ({"require_category": ["sf", "odd"]}, lambda genre, n: genre == "sf" and n % 2),
    ({"exclude_category": ["sf", "odd"]}, lambda genre, n: genre != "sf" and not n % 2),
    ({"category": ["no such"]}, lambda genre, n: False),
    ({"exclude": ["sf-0", "crime-0", "no such"]}, lambda genre, n: n != 0),
    ({"where": ["price>=2", "price<5"]}, lambda genre, n: 2 <= n < 5),
    ({"where": ["price=1", "price=7", "markets=fr"]}, lambda genre, n: n == 1),
    ({"where": ["colour=red"]}, lambda genre, n: False),
]


@pytest.fixture(params=LISTS)
def ask(request, api):
    return lambda **options: LISTS[request.param](api, **options)


def test_a_filter_keeps_exactly_what_passes_in_the_same_order(ask):
    whole = ask(k=100)
    scores = [one["score"] for one in whole["items"]]
    assert set(ids_of(whole)) >= set(EVERYTHING) - {"sf-11"}
    assert scores == sorted(scores, reverse=True)
    assert all(one["title"] for one in whole["items"])
    for options, passes in FILTERS:
        expected = [item for item in ids_of(whole) if passes(item.split("-")[0], int(item.split("-")[1]))]
        assert ids_of(ask(k=100, **options)) == expected, options
        assert ids_of(ask(k=2, **options)) == expected[:2], options


@pytest.mark.parametrize("options", [{}, {"one_per_group": True}, {"diversity": 0.7}])
def test_pages_join_up(ask, options):
    pages = [item for offset in range(0, 28, 4) for item in ids_of(ask(k=4, offset=offset, **options))]
    assert pages == ids_of(ask(k=100, **options))
    assert len(pages) == len(set(pages))


def test_each_group_gives_its_best_item(ask):
    best = {}
    for item in ids_of(ask(k=100)):
        genre, number = item.split("-")
        best.setdefault((genre, int(number) // 4), item)
    assert ids_of(ask(k=6, one_per_group=True)) == list(best.values())


def test_diversity_brings_in_the_other_genre(api):
    assert set(api.recommend("sf-fan-0", k=4)) <= set(GENRES["sf"])
    assert set(api.recommend("sf-fan-0", k=4, diversity=1)) & set(GENRES["crime"])


def test_rank_by_rating_orders_by_the_prediction(api):
    ratings = [one["rating"] for one in api.get("recommend", "sf-fan-0", k=100, rank_by="rating")["items"]]
    assert ratings == sorted(ratings, reverse=True)
    assert len(ratings) == len(EVERYTHING) - 10


def test_rated_seen_and_dismissed_items_leave_the_list(api, user):
    api.rate(user, "sf-0", 5)
    api.see(user, "sf-1")
    api.see(user, "sf-2", dismissed=True)
    assert set(EVERYTHING) - set(api.recommend(user, k=100)) == {"sf-0", "sf-1", "sf-2"}
    assert set(EVERYTHING) - set(api.recommend(user, k=100, include_rated=True)) == {"sf-2"}


def test_seen_items_shape_the_list_but_no_rating_and_dismissals_shape_nothing(api, user):
    def scores(who):
        return {one["item"]: one["score"] for one in api.get("recommend", who, k=100)["items"]}

    for item in GENRES["crime"][:5]:
        api.see(f"{user}-buyer", item)
        api.see(f"{user}-refuser", item, dismissed=True)
    assert set(api.recommend(f"{user}-buyer", k=3)) <= set(GENRES["crime"])
    rest = {item: score for item, score in scores("nobody").items() if item not in GENRES["crime"][:5]}
    assert scores(f"{user}-refuser") == pytest.approx(rest, rel=1e-4)
    buyers, strangers = api.predict(f"{user}-buyer", "crime-9"), api.predict("nobody", "crime-9")
    assert (buyers["rating"], buyers["source"]) == (pytest.approx(strangers["rating"]), "item_average")


def test_an_item_that_was_seen_and_then_rated_counts_once(api, user):
    api.see(user, "sf-0")
    api.rate_all([(user, "sf-0", 5), (f"{user}-twin", "sf-0", 5)])
    own, twins = (api.get("recommend", who, explain=True)["items"] for who in (user, f"{user}-twin"))
    assert own == twins


def test_a_visitor_is_predicted_like_a_user_and_leaves_no_trace(shop, api, user):
    ratings = {"crime-0": 5, "crime-1": 5, "sf-0": 1}
    api.rate_all([(user, item, rating) for item, rating in ratings.items()])
    revision = shop.store.state().revision
    rows = [{"item": item, "rating": rating} for item, rating in (ratings | {"no such": 3}).items()]
    visitor = api.post("recommend", body={"ratings": rows, "k": 5, "explain": True})
    assert visitor["source"] == "personal"
    assert set(ids_of(visitor)) <= set(GENRES["crime"][2:])
    for one in visitor["items"]:
        assert one["rating"] == pytest.approx(api.predict(user, one["item"])["rating"])
        assert {reason["item"] for reason in one["because"]} <= ratings.keys()
    assert shop.store.state().revision == revision
    assert api.post("recommend", body={})["source"] == "popular"


def test_rank_keeps_the_order_of_recommend_and_puts_unknown_items_last(api):
    listed = api.recommend("sf-fan-0", k=100)
    asked = {"user": "sf-fan-0", "items": ["z", *EVERYTHING, "a", "sf-3", "z"]}
    assert ids_of(api.post("rank", body=asked)) == [*listed, "z", "a"]
    assert ids_of(api.post("rank", body=asked | {"exclude": ["z"], "offset": len(listed)})) == ["a"]
    assert "z" not in ids_of(api.post("rank", body=asked | {"category": ["sf"]}))
    assert api.post("rank", body={"user": "sf-fan-0", "items": []})["items"] == []


def test_similar_falls_back_to_content_and_then_to_popularity(workshop):
    api = workshop.api
    titles = {"kettle": "Acme Steel Kettle", "twin": "acme steel KETTLE, red", "cousin": "Acme toaster"}
    api.call("PUT", "items", body=[{"item": item, "title": title} for item, title in titles.items()])
    answer = api.get("similar", "kettle", k=3)
    assert ids_of(answer)[:2] == ["twin", "cousin"]
    assert [answer["source"], *(one["source"] for one in answer["items"])] == [*["content"] * 3, "popular"]
    api.patch("twin", title="Something else")
    assert ids_of(api.get("similar", "kettle", k=1)) == ["cousin"]
    assert api.get("similar", "no such")["source"] == "popular"
    neighbours = api.get("similar", "sf-0", k=3)
    assert neighbours["source"] == "co_rating"
    assert set(ids_of(neighbours)) <= set(GENRES["sf"][1:])


def test_no_public_list_shows_the_shelf_of_fewer_than_three_people(workshop):
    api = workshop.api

    def is_linked():
        neighbours = api.get("similar", "rare-a", k=1000)["items"]
        lists = [api.post("recommend", body={"items": cart, "k": 1000})["items"] for cart in (["rare-a"], [])]
        with_cart, without = (
            next(one["score"] for one in items if one["item"] == "rare-b") for items in lists
        )
        explained = api.post("recommend", body={"items": ["rare-a"], "k": 100, "explain": True})["items"]
        has_reason = any(one["because"] for one in explained if one["item"] == "rare-b")
        return (
            any(one["source"] == "co_rating" for one in neighbours),
            with_cart > 1.001 * without,
            has_reason,
        )

    api.rate_all([(who, item, 5) for who in ("one", "two") for item in ("rare-a", "rare-b")])
    workshop.train()
    assert is_linked() == (False, False, False)
    api.rate_all([("three", item, 5) for item in ("rare-a", "rare-b")])
    workshop.train()
    assert is_linked() == (True, True, True)


def test_popular_lately_counts_only_those_days(workshop):
    api = workshop.api
    api.call("PUT", "items", body=[{"item": item, "categories": ["fads"]} for item in ("then", "now")])
    old = [{"user": f"u{n}", "item": "then", "rating": 5, "rated_at": "2020-01-01"} for n in range(9)]
    api.post("ratings", body=old)
    api.see("u0", "now")
    answer = api.get("popular", category="fads", days=30)
    assert [(one["item"], one["source"]) for one in answer["items"]] == [
        ("now", "recent"),
        ("then", "popular"),
    ]


def test_latest_follows_the_time_of_adding(workshop):
    api = workshop.api
    for item in ("first", "second"):
        api.patch(item, categories=["arrivals"])
    api.patch("backlist", categories=["arrivals"], added_at="2001-01-01")
    api.patch("first", title="An edit is no arrival")
    assert ids_of(api.get("latest", category="arrivals")) == ["second", "first", "backlist"]
    api.patch("backlist", added_at=api.get("items", "second")["added_at"])
    assert ids_of(api.get("latest", category="arrivals"))[2] == "first"
