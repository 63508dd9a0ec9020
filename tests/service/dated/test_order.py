"""What a person did lately counts most, and `at` says how long ago that was."""

import pytest

from penchant.times import DAY, HOUR, MINUTE, moment, now
from tests.support.dated import END, GENRES

# Long before the latest activity, so that these events make no trend.
THEN = END - 1000 * DAY
FIRST, SECOND = ["i0", "i4", "i8"], ["i1", "i5", "i9"]
QUESTIONS = [
    ("GET", "/recommend/u1", None),
    ("GET", "/similar/i1", None),
    ("GET", "/popular", None),
    ("GET", "/latest", None),
    ("GET", "/predict/u1/i1", None),
    ("GET", "/explain/u1/i1", None),
    ("POST", "/recommend", {"items": ["i1"]}),
    ("POST", "/rank", {"user": "u1", "items": ["i70", "i71"]}),
    ("POST", "/predict", {"pairs": [{"user": "u1", "item": "i1"}]}),
]


def watch(api, user, items, gap=MINUTE, kind="ratings"):
    """The events arrive from the latest on, so only their times give the order."""
    times = [THEN - gap * steps for steps in range(len(items))]
    rows = [
        {"user": user, "item": item}
        | ({"rating": 5, "rated_at": at} if kind == "ratings" else {"seen_at": at})
        for item, at in zip(reversed(items), times, strict=True)
    ]
    api.post(kind, body=rows)


def scores(api, user, at):
    return {one["item"]: one["score"] for one in api.get("recommend", user, k=100, at=at)["items"]}


def lead_of_second_genre(api, user, at):
    found = scores(api, user, at)
    first, second = (sum(found[f"i{genre + GENRES * n}"] for n in range(3, 8)) for genre in (0, 1))
    return second / first


@pytest.mark.parametrize(("gap", "kind"), [(MINUTE, "ratings"), (20 * DAY, "ratings"), (MINUTE, "seen")])
def test_the_latest_events_count_most(cinema, user, gap, kind):
    api, ann, bob = cinema.api, f"{user}-ann", f"{user}-bob"
    watch(api, ann, FIRST + SECOND, gap, kind)
    watch(api, bob, SECOND + FIRST, gap, kind)
    assert lead_of_second_genre(api, ann, THEN) > 1.5 * lead_of_second_genre(api, bob, THEN)
    for person, genre in ((ann, SECOND), (bob, FIRST)):
        [first] = api.get("recommend", person, k=1, at=THEN, explain=True)["items"]
        assert first["because"][0]["item"] in genre


def test_the_latest_events_lose_their_lead_while_the_person_is_away(api, user):
    watch(api, user, FIRST + SECOND)
    leads = [lead_of_second_genre(api, user, THEN + away) for away in (MINUTE, 3 * HOUR, 5 * DAY, 90 * DAY)]
    assert leads == sorted(set(leads), reverse=True)
    assert scores(api, user, THEN + 2 * MINUTE) == scores(api, user, THEN + MINUTE)
    assert api.get("recommend", user) == api.get("recommend", user, at=now())
    assert scores(api, user, moment(THEN + MINUTE).isoformat()) == scores(api, user, THEN // 1000 + 60)


def test_at_does_not_rewind_the_data(api, user):
    watch(api, user, FIRST)
    assert scores(api, user, THEN - 500 * DAY) == scores(api, user, THEN)
    assert not scores(api, user, THEN).keys() & set(FIRST)


def test_rank_and_explain_go_by_at_too(api, user):
    watch(api, user, FIRST + SECOND)
    found = []
    for at in (THEN, THEN + 90 * DAY):
        [ranked] = api.post("rank", body={"user": user, "items": ["i13"], "at": at})["items"]
        assert (
            ranked["score"] == api.get("explain", user, "i13", at=at)["score"] == scores(api, user, at)["i13"]
        )
        found.append(ranked["score"])
    assert found[0] > found[1]


@pytest.mark.parametrize(("method", "path", "body"), QUESTIONS)
def test_every_question_takes_at_and_refuses_a_bad_one(api, method, path, body):
    def ask(**at):
        return api.http.request(method, path, **({"json": body | at} if body else {"params": at}))

    assert ask(at=moment(now()).isoformat()).json() == ask().raise_for_status().json()
    for bad in ("yesterday", "", -1, 12, True, now() + 2 * DAY, "1969-12-31"):
        refused = ask(at=bad)
        assert (refused.status_code, refused.json()["detail"][:3]) == (422, "at:"), bad
