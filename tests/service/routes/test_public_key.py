"""To a `public` key, an item that fewer than three people have rated or seen is one without events."""

import random
import time

import pytest

from penchant.store import api_keys, versions
from penchant.times import MINUTE
from tests.support.client import Client, ids_of
from tests.support.dated import END, dated_ratings, entries
from tests.support.scenario import GENRES
from tests.support.servers import wait_for
from tests.support.service import running_service

ALL = {"k": 1000}
FANS = [f"{genre}-fan-{number}" for genre in GENRES for number in range(30)]
OPTIONS = [{}, {"diversity": 0.6}, {"one_per_group": True}, {"category": ["sf"]}, {"where": ["price<4"]}]


def public_client(service, name):
    return Client(service.server.url, api_keys.create(service.store, name, api_keys.Right.public))


@pytest.fixture
def public(workshop, user):
    with public_client(workshop, user) as client:
        yield client


def lists(public, **options):
    """Return every public list that names no rare item."""
    options = ALL | options
    visitor = {"ratings": [{"item": "sf-0", "rating": 5}], "items": ["crime-0"]} | options
    return {
        "latest": public.get("latest", **options),
        "popular": public.get("popular", **options),
        "today": public.get("popular", days=1, **options),
        "this year": public.get("popular", days=365, **options),
        "similar": public.get("similar", "sf-0", **options),
        "visitor": public.post("recommend", body=visitor | {"explain": True, "k": 100}),
        "newcomer": public.post("recommend", body=options | {"explain": True, "k": 100}),
        "by rating": public.post("recommend", body=visitor | {"rank_by": "rating"}),
    }


def lists_from(public, item, twin):
    """Return every list that starts from the item, without the two themselves."""
    options = {"k": 100, "exclude": [item, twin]}
    visitors = [{"ratings": [{"item": item, "rating": stars}]} for stars in (1, 5)] + [{"items": [item]}]
    found = [public.post("recommend", body=one | options | {"explain": True}) for one in visitors]
    for cause in (cause for answer in found for one in answer["items"] for cause in one["because"]):
        assert cause.pop("item") == item
    return [*found, public.get("similar", item, **options) | {"item": None}]


def entry(answer, item):
    return next((one | {"item": None} for one in answer["items"] if one["item"] == item), None)


def assert_alike(public, twins):
    for name, answer in lists(public).items():
        for item, twin in twins.items():
            assert entry(answer, item) == entry(answer, twin), (name, item)
    for item, twin in twins.items():
        assert lists_from(public, item, twin) == lists_from(public, twin, item), item


def wait_until_counted(api, item):
    """The counts behind `days` lag a little."""
    for days in (1, 365):
        wait_for(lambda days=days: entry(api.get("popular", days=days, **ALL), item)["source"] == "recent")


def meet(api, chance, item, people):
    for person in people:
        api.rate(person, item, chance.randint(1, 5))
        if chance.random() < 0.5:
            api.see(person, item)


def add_twins(api, chance, count):
    twins, rows = {f"rare-{number}": f"twin-{number}" for number in range(count)}, []
    for number, pair in enumerate(twins.items()):
        fields = {"title": f"Odd story {number}", "attributes": {"price": number}}
        fields["categories"] = [chance.choice(list(GENRES)), chance.choice(["niche", f"own-{number}"])]
        rows += [{"item": item} | fields for item in chance.sample(pair, 2)]
    api.call("PUT", "items", body=rows)
    return twins


def test_an_item_that_one_or_two_people_met_is_like_its_unrated_twin(tmp_path, database_url):
    chance = random.Random(0 if database_url else 1)
    with (
        running_service(tmp_path, database_url=database_url) as service,
        public_client(service, "site") as public,
    ):
        api = service.stock().api
        twins = add_twins(api, chance, 6)
        unlisted = {f"unlisted-{number}": "never-heard-of" for number in range(3)}
        wait_until_counted(api, "sf-0")

        def everything():
            return [lists(public, **options) for options in OPTIONS], lists_from(public, "rare-0", "twin-0")

        def twins_in_order():
            order = [ids_of(answer) for answer in lists(public).values()]
            return [[ids.index(item) < ids.index(twin) for item, twin in twins.items()] for ids in order]

        before, order = everything(), twins_in_order()
        for item in twins | unlisted:
            people = chance.sample(FANS, 4)
            meet(api, chance, item, people[: chance.randint(1, 2)])
            for person in people[2:]:
                api.see(person, item, dismissed=True)
        wait_until_counted(api, item)
        assert everything() == before
        assert_alike(public, twins | unlisted)

        service.train()
        assert_alike(public, twins | unlisted)
        assert twins_in_order() == order
        whole = api.get("popular", **ALL)
        assert all(entry(whole, item) != entry(whole, twin) for item, twin in (twins | unlisted).items())

        # With three more they show, and a deletion, a dismissal or an erasure takes them back at once.
        for item in twins | unlisted:
            meet(api, chance, item, ["deleter", "erased", "also erased"])
            api.see("dismisser", item)
        service.train()
        shown = public.get("popular", **ALL)
        assert all(entry(shown, item) != entry(shown, twin) for item, twin in (twins | unlisted).items())
        api.post("ratings", "delete", body=[{"user": "deleter", "item": item} for item in twins | unlisted])
        api.delete("users", "erased")
        api.delete("users", "also erased")
        for item in twins | unlisted:
            api.see("dismisser", item, dismissed=True)
        assert_alike(public, twins | unlisted)

        with Client(service.installation.serve("--no-trainer").url, "") as restarted:
            restarted.http.headers.update(public.http.headers)
            assert_alike(restarted, twins | unlisted)


def test_trends_and_a_learned_ranker_show_neither_a_rare_item_nor_a_few_raters_stars(tmp_path):
    def renamed(row):
        """The lists of this module start from these two."""
        return row | {"item": {"i0": "sf-0", "i1": "crime-0"}.get(row["item"], row["item"])}

    def rate(people, item, stars, **at):
        api.post("ratings", body=[{"user": user, "item": item, "rating": stars} | at for user in people])

    def assert_stars_hidden():
        for name, answer in lists(public).items():
            loved, hated = entry(answer, "loved"), entry(answer, "hated")
            assert loved["score"] == pytest.approx(hated["score"], rel=1e-3 if name == "visitor" else 0), name
            assert loved["rating"] == hated["rating"], name

    with running_service(tmp_path) as service, public_client(service, "site") as public:
        api, ratings = service.api, dated_ratings(110, 80, 3_000)
        api.post("ratings", body=list(map(renamed, ratings)))
        api.call("PUT", "items", body=list(map(renamed, entries(80))))
        twins = add_twins(api, random.Random(0), 2)
        api.call(
            "PUT", "items", body=[{"item": item, "categories": ["genre-2"]} for item in ("loved", "hated")]
        )
        service.train()
        # Theirs are no fresh accounts, so each of their likes counts in the trends.
        regulars = list(dict.fromkeys(row["user"] for row in ratings))[:12]

        before = lists(public)
        rate(regulars[:2], "rare-0", 5)
        api.see(regulars[2], "rare-1")
        rate(regulars[3:4], "rare-1", 4, rated_at=END - MINUTE)
        wait_until_counted(api, "rare-1")
        assert lists(public) == before
        assert (
            api.get("explain", "nobody", "rare-1")["score"] > api.get("explain", "nobody", "twin-1")["score"]
        )

        for item, stars in {"loved": 5, "hated": 1}.items():
            api.post("seen", body=[{"user": user, "item": item} for user in regulars[5:]])
            rate(regulars[4:6], item, stars)
        wait_until_counted(public, "hated")
        assert (
            entry(lists(public)["newcomer"], "hated")["score"] > entry(before["newcomer"], "hated")["score"]
        )
        assert_alike(public, twins)
        assert_stars_hidden()

        service.train()
        assert [version.record["ranker"] for version in versions.list_versions(service.store)] == [
            "learned"
        ] * 2
        assert_alike(public, twins)
        assert_stars_hidden()


def test_latest_shows_no_item_that_only_one_persons_ratings_named(workshop, public):
    shelf = {"loved": 5, "hated": 1, "liked": 3.5}
    workshop.api.rate_all([("loner", item, stars) for item, stars in shelf.items()])
    assert set(ids_of(workshop.api.get("latest", k=3))) == shelf.keys()
    assert not shelf.keys() & set(ids_of(public.get("latest", **ALL)))
    for person in ("second", "third"):
        workshop.api.see(person, "loved")
    assert ids_of(public.get("latest", k=1)) == ["loved"]


@pytest.fixture(scope="module")
def one_raters(workshop):
    """A trained item that one person rated, its twin, and another that they rated, whose entry is blank."""
    api, items = workshop.api, ("one-raters", "nobodys")
    api.call("PUT", "items", body=[{"item": item, "categories": ["sf"]} for item in items])
    api.call("PUT", "items", body=[{"item": "undescribed"}, {"item": "blank"}])
    api.rate_all([("sf-fan-3", item, 5) for item in (items[0], "undescribed")])
    workshop.train()
    return *items, "undescribed"


def test_a_trained_items_rating_does_not_show_one_persons_stars(public, one_raters):
    item, twin = (entry(public.get("popular", **ALL), one) for one in one_raters[:2])
    assert item["rating"] == twin["rating"]


def test_a_visitors_rating_does_not_lead_to_one_persons_shelf(public, one_raters):
    item, twin, undescribed = one_raters
    assert lists_from(public, item, twin) == lists_from(public, twin, item)
    hating, loving, *_ = lists_from(public, item, twin)
    assert "history" not in {one["reason"] for one in loving["items"]}
    assert hating == public.post("recommend", body={"k": 100, "exclude": [item, twin], "explain": True})
    assert lists_from(public, undescribed, "blank") == lists_from(public, "blank", undescribed)


def test_neither_time_nor_order_tells_which_events_came_before_an_entry(workshop, public):
    api, items, orders = workshop.api, [f"shelved-{number}" for number in range(12)], []
    for shelf in (items[::2], items[::-3]):
        api.post("items", "delete", body=[{"item": item} for item in items])
        api.rate_all([("shelver", item, 5) for item in shelf])
        api.call("PUT", "items", body=[{"item": item, "categories": ["shelved"]} for item in items])
        found = lists(public, category=["shelved"]) | {"content": public.get("similar", items[0], k=11)}
        assert len({one["score"] for one in found["latest"]["items"]}) == 1
        orders.append({name: ids_of(answer) for name, answer in found.items()})
    assert orders[0] == orders[1]


def test_stars_show_only_from_three_raters_on(workshop, public):
    api, items = workshop.api, {"viewed-5": 5, "viewed-1": 1}
    for item, stars in items.items():
        api.rate_all([("critic", item, stars), ("critic", "sf-0", 5)])
        for viewer in ("viewer-1", "viewer-2"):
            api.post("seen", body=[{"user": viewer, "item": one} for one in (item, "sf-0")])

    def gaps(field):
        found = lists(public).values()
        return [entry(one, "viewed-5")[field] - entry(one, "viewed-1")[field] for one in found]

    assert not any(gaps("rating"))
    workshop.train()
    assert not any(gaps("rating"))
    linked = lists(public)["visitor"]
    assert entry(linked, "viewed-5")["score"] == pytest.approx(entry(linked, "viewed-1")["score"], rel=1e-3)

    # The model still holds one person's stars, so only the three ratings together may count.
    api.rate_all([("critic", item, 3) for item in items])
    api.rate_all([(viewer, item, 3) for viewer in ("viewer-1", "viewer-2") for item in items])
    assert not any(gaps("rating"))
    api.rate("viewer-1", "viewed-1", 1)
    assert min(gaps("rating")) > 0.1


def test_no_number_of_days_singles_out_one_or_two_people(workshop, public):
    api = workshop.api
    ages = [0, 0, 2, 4, 5, 20, 100]
    rows = [
        {"user": f"dated-{n}", "item": "evergreen", "rating": 4, "rated_at": int(time.time()) - 86_400 * age}
        for n, age in enumerate(ages)
    ]
    api.post("ratings", body=rows)
    api.see("dated-0", "evergreen")

    def count(client, days):
        found = entry(client.get("popular", days=days, **ALL), "evergreen")
        return round((found["score"] - 1) / (2 - found["score"])) if found["source"] == "recent" else 0

    spans = [1, 3, 5, 7, 30, 365]
    wait_for(lambda: [count(api, days) for days in spans] == [3, 4, 5, 6, 7, 8])
    assert [count(public, days) for days in spans] == [0, 3, 3, 3, 6, 6]
