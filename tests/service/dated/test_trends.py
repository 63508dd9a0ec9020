"""What a newcomer is shown follows other people's events at once, with no training."""

import secrets

import pytest

from penchant.times import DAY, MINUTE
from tests.support.client import Client, ids_of
from tests.support.dated import END
from tests.support.servers import wait_for

SOON = END + 10 * MINUTE
REGULARS = [f"u{number}" for number in range(120)]


@pytest.fixture
def crowd(cinema):
    """Accounts that the model does not know."""
    people = [f"{secrets.token_hex(4)}-{number}" for number in range(60)]
    yield people
    cinema.api.post("users", "delete", body=[{"user": user} for user in people])


def rate(api, people, item, rating=5, at=SOON):
    api.post("ratings", body=[{"user": u, "item": item, "rating": rating, "rated_at": at} for u in people])


def see(api, people, item, at=SOON, **more):
    api.post("seen", body=[{"user": user, "item": item, "seen_at": at} | more for user in people])


def shown(api):
    """Return a newcomer's whole list, by item."""
    return {one["item"]: one for one in api.get("recommend", "newcomer", k=100, explain=True)["items"]}


def sleeper(api):
    """Return a trained item that is far down the list, and not for its rating."""
    return max(list(shown(api).values())[30:], key=lambda one: one["rating"])["item"]


def strangers_to(api, item):
    raters = {one["user"] for one in api.get("items", item, "ratings", limit=200)["ratings"]}
    return [user for user in REGULARS if user not in raters]


def test_a_burst_counts_in_the_next_answer_of_every_replica(cinema, crowd):
    api, installation = cinema.api, cinema.installation
    item, before = sleeper(api), shown(api)
    with Client(installation.serve("--no-trainer").url, installation.key) as replica:
        rate(api, crowd, item)
        assert replica.recommend("newcomer", k=1) == [item]
        see(replica, crowd[:30], "premiere", SOON + MINUTE)
        rate(replica, crowd[30:], "premiere", at=SOON + 2 * MINUTE)
        after = shown(api)
        assert {(one["item"], one["reason"]) for one in list(after.values())[:2]} == {
            (item, "trend"),
            ("premiere", "trend"),
        }
        assert shown(replica) == after
    with Client(installation.serve("--no-trainer").url, installation.key) as restarted:
        assert shown(restarted) == after

    assert set(ids_of(api.post("recommend", body={"k": 2}))) == {item, "premiere"}
    assert api.get("recommend", "newcomer")["source"] == "popular"
    regular = strangers_to(api, item)[0]
    during = api.get("explain", regular, item)["score"]
    api.delete("items", "premiere")
    api.post("users", "delete", body=[{"user": user} for user in crowd])
    assert shown(api) == before
    assert api.get("explain", regular, item)["score"] < during


def test_each_person_counts_once(cinema, crowd):
    api, item = cinema.api, sleeper(cinema.api)
    rate(api, crowd[:12], item)
    once = shown(api)
    rate(api, crowd[:12], item, 4)
    see(api, crowd[:12], item)
    see(api, crowd[:12], item, SOON + MINUTE)
    assert shown(api) == once
    see(api, crowd[12:13], item)
    assert shown(api)[item]["score"] > once[item]["score"]


def test_those_whom_the_model_has_counted_do_not_count_again(cinema):
    api, before = cinema.api, shown(cinema.api)
    ratings = api.get("items", "i0", "ratings")["ratings"]
    fans = [one["user"] for one in ratings if one["rating"] >= 4 and one["user"] in REGULARS]
    assert len(fans) > 6
    rate(api, fans, "i0")
    assert shown(api) == before


def test_dislikes_and_dismissals_make_no_trend(cinema, crowd):
    api, item, before = cinema.api, sleeper(cinema.api), shown(cinema.api)
    rate(api, crowd[:30], item, 1)
    see(api, crowd[:30], item, SOON + MINUTE)
    see(api, crowd[30:], item, dismissed=True)
    assert shown(api) == before


def test_five_fresh_accounts_make_no_trend_and_the_sixth_counts(cinema, crowd):
    api, item, before = cinema.api, sleeper(cinema.api), shown(cinema.api)
    rate(api, crowd[:3], item)
    see(api, crowd[:5], item)
    assert shown(api) == before
    rate(api, crowd[5:6], item)
    assert shown(api)[item]["score"] > before[item]["score"]


def test_an_import_of_old_events_is_no_burst(cinema, crowd):
    api, item, before = cinema.api, sleeper(cinema.api), shown(cinema.api)
    rows = [f"{user},{item},5,{END - 400 * DAY}" for user in crowd]
    (cinema.installation.folder / "old.csv").write_text("\n".join(["user,item,rating,timestamp", *rows]))
    cinema.installation.run("import", "old.csv")
    assert api.ratings_of(crowd[0]) == {item: 5}
    assert shown(api) == before

    rate(api, crowd, item, at=END - 120 * DAY)
    late = shown(api)[item]
    rate(api, crowd, item, at=END)
    assert shown(api)[item]["score"] > late["score"]


def test_one_persons_events_years_later_move_nothing_else(cinema):
    api, before = cinema.api, shown(cinema.api)
    items = [item for item in list(before)[40:] if item not in api.ratings_of("u7")][:8]
    api.rate_all([("u7", item, 5) for item in items])
    after = shown(api)
    assert {item for item in before if after[item] != before[item]} == set(items)
    assert list(after)[:5] == list(before)[:5]
    api.post("ratings", "delete", body=[{"user": "u7", "item": item} for item in items])
    assert shown(api) == before


def test_a_deletion_a_dislike_or_an_erasure_takes_a_trend_back(cinema, crowd):
    api, item, before = cinema.api, sleeper(cinema.api), shown(cinema.api)
    # This far on, the crowd moves the point from which all trends are measured.
    rate(api, crowd[:30], item, at=END + 900 * DAY)
    see(api, crowd[30:], item, END + 900 * DAY)
    scores = [shown(api)[item]["score"]]
    for take_back in (
        lambda: api.post("ratings", "delete", body=[{"user": user, "item": item} for user in crowd[:15]]),
        lambda: rate(api, crowd[15:30], item, 1, END + 901 * DAY),
        lambda: api.post("ratings", "delete", body=[{"user": user, "item": item} for user in crowd[30:45]]),
        lambda: api.post("users", "delete", body=[{"user": user} for user in crowd[45:]]),
    ):
        take_back()
        scores.append(shown(api)[item]["score"])
    assert scores == sorted(set(scores), reverse=True)
    assert shown(api) == before


def test_popular_stays_of_all_time_and_its_days_count_no_dislikes(cinema, crowd):
    api, before = cinema.api, cinema.api.get("popular", k=100)
    hated, liked, seen = ids_of(before)[-3:]
    api.rate_all([(user, hated, 2) for user in crowd])
    api.post("seen", body=[{"user": user, "item": hated} for user in crowd])
    api.rate_all([(user, liked, stars) for user, stars in zip(crowd, [3, 5] * 15, strict=False)])
    api.post("seen", body=[{"user": user, "item": seen} for user in crowd[:20]])
    assert api.get("popular", k=100) == before

    def recent():
        return [one["item"] for one in api.get("popular", days=1)["items"] if one["source"] == "recent"]

    wait_for(lambda: seen in recent())
    assert recent() == [liked, seen]
