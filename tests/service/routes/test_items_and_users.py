import pytest

from tests.support.client import ids_of, path

DUNE = {"title": "Dune", "categories": ["books"], "group": "dune", "attributes": {"price": 9.5, "new": True}}


@pytest.fixture
def api(workshop):
    return workshop.api


def test_put_replaces_and_patch_merges(api):
    stored = api.call("PUT", "items", "dune", body=DUNE)
    assert stored.items() >= (DUNE | {"item": "dune", "hidden": False}).items()
    assert api.get("items", "dune").items() >= stored.items()
    patched = api.patch("dune", attributes={"new": None, "stock": 3})
    assert (patched["title"], patched["attributes"]) == ("Dune", {"price": 9.5, "stock": 3})
    replaced = api.call("PUT", "items", "dune", body={"title": "Dune 2"})
    assert (replaced["categories"], replaced["group"], replaced["attributes"]) == ([], None, {})


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
def test_a_new_title_never_unhides_an_item(api, user, method):
    api.patch(user, hidden=True)
    api.call(method, "items", user, body={"title": "One"})
    api.call(method, "items", body=[{"item": user, "title": "Two"}])
    assert api.get("items", user).items() >= {"title": "Two", "hidden": True}.items()
    assert user not in api.recommend("nobody", k=1000)


def test_an_erased_item_is_gone_from_everything(api, user):
    api.rate(user, "recalled", 5)
    api.patch("recalled", title="Recalled")
    assert api.post("items", "delete", body=[{"item": "recalled"}, {"item": "never was"}]) == {"deleted": 1}
    assert api.http.get(path("items", "recalled")).status_code == 404
    assert api.ratings_of(user) == {}
    assert api.get("items", q="recalled")["items"] == []
    candidates = ["recalled", "never was", "unheard of"]
    assert ids_of(api.post("rank", body={"user": user, "items": candidates})) == ["unheard of"]
    assert api.delete("items", "recalled") == 0


def test_titles_are_found_by_words_in_any_case(api):
    titles = {"amelie": "Le Fabuleux Destin d'Amélie Poulain", "fate": "Destiny <script>"}
    api.call("PUT", "items", body=[{"item": item, "title": title} for item, title in titles.items()])
    assert ids_of(api.get("items", q="AMELIE fabul")) == ["amelie"]
    assert set(ids_of(api.get("items", q="destin"))) == {"amelie", "fate"}
    assert ids_of(api.get("items", q="fate")) == ["fate"]
    counts = [one["rating_count"] for one in api.get("items", limit=1000)["items"]]
    assert counts == sorted(counts, reverse=True)
    assert counts[0] > 0


def test_the_newest_rating_wins_and_a_replay_restores_nothing(api, user):
    assert api.rate(user, "sf-0", 2, rated_at="2021-01-01T01:00:00+01:00")["accepted"] == 1
    assert api.rate(user, "sf-0", 5, rated_at=1_600_000_000) == {"accepted": 0, "ignored": 1}
    assert api.rate(user, "sf-0", 3, rated_at=1_609_459_200_000)["accepted"] == 1
    assert api.get("users", user, "ratings")["ratings"] == [
        {"item": "sf-0", "title": "Sf story 0", "rating": 3, "rated_at": "2021-01-01T00:00:00Z"}
    ]
    assert api.delete("ratings", user, "sf-0") == 1
    assert api.rate(user, "sf-0", 3, rated_at="2021-01-01")["ignored"] == 1
    assert "sf-0" in api.recommend(user, k=1000)


def test_cursors_neither_skip_nor_repeat_while_ratings_arrive(api, user):
    items = [f"{genre}-{number}" for genre in ("sf", "crime") for number in range(10)]
    api.rate_all([(user, item, 3) for item in items])
    page = api.get("users", user, "ratings", limit=5)
    read = page["ratings"]
    api.rate(user, "sf-11", 3)
    while page["next_cursor"]:
        page = api.get("users", user, "ratings", limit=5, cursor=page["next_cursor"])
        assert len(page["ratings"]) == 5
        read += page["ratings"]
    assert sorted(one["item"] for one in read) == sorted(items)
    assert api.get("items", "sf-11", "ratings", limit=1)["ratings"][0]["user"] == user


@pytest.mark.parametrize(
    "id",
    ["a/b", "a%2Fb", "50%", "é", "007", "é/" * 128, ".", "..", " a+b?c#d&e=f, ", "delete", "😀"],
    ids=lambda id: ascii(id[:12]),
)
def test_any_id_works_in_every_route(api, id):
    assert api.call("PUT", "items", id, body={"title": "Odd", "categories": [id]})["item"] == id
    assert api.patch(id, group=id)["group"] == id
    assert api.get("items", id)["categories"] == [id]
    assert ids_of(api.get("items", q=id))[0] == id
    for segments in (["recommend", id], ["popular"], ["latest"], ["similar", "sf-0"]):
        assert ids_of(api.get(*segments, category=id)) == [id]
        assert ids_of(api.get(*segments, category=id, exclude=id)) == []
    assert ids_of(api.post("rank", body={"user": id, "items": [id]})) == [id]
    assert api.get("similar", id)["item"] == id

    api.rate_all([(id, id, 4), (id, "sf-0", 5)])
    api.see(id, id)
    assert api.ratings_of(id) == {id: 4, "sf-0": 5}
    assert api.get("users", id, "seen")["seen"][0]["item"] == id
    assert api.get("items", id, "ratings")["ratings"][0]["user"] == id
    assert api.recommend(id, category=id) == []
    assert (
        api.post("recommend", body={"ratings": [{"item": id, "rating": 4}], "category": [id]})["items"] == []
    )
    batch = api.post("predict", body={"pairs": [{"user": id, "item": id}]})["predictions"]
    for answer in (api.predict(id, id), api.get("explain", id, id), *batch):
        assert (answer["user"], answer["item"], answer["source"]) == (id, id, "personal")

    assert [api.delete("ratings", id, id), api.delete("users", id), api.delete("items", id)] == [1, 1, 1]


def test_a_json_integer_is_its_digits_and_zeros_count(api):
    api.rate_all([(7, "sf-0", 5), ("0007", "sf-1", 1), (10**30, "sf-2", 3)])
    assert [api.ratings_of(id) for id in ("7", "0007", 10**30)] == [{"sf-0": 5}, {"sf-1": 1}, {"sf-2": 3}]
