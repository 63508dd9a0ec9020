import json

import pytest

from penchant.service import limits

JSON = {"Content-Type": "application/json"}
GOOD = {"user": "ann", "item": "sf-0", "rating": 4}
PAIR = {"user": "ann", "item": "sf-0"}


def rating(**fields):
    return "POST", "/ratings", json.dumps([GOOD, GOOD | fields])


def item(**fields):
    return "PATCH", "/items/sf-0", json.dumps(fields)


def post(path, body):
    return "POST", path, body if isinstance(body, str | bytes) else json.dumps(body)


def get(path):
    return "GET", path, None


def problem_in(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()


CASES = [
    (rating(rating=6), "[1].rating", "scale 1..5"),
    (rating(rating=float("nan")), "[1].rating", "finite"),
    (rating(rating=True), "[1].rating", "number"),
    (rating(rating="4"), "[1].rating", "number"),
    (rating(user=""), "[1].user", "1 to 256"),
    (rating(user="x" * 257), "[1].user", "1 to 256"),
    (rating(user="a\0b"), "[1].user", "control character"),
    (rating(user=7.5), "[1].user", "whole number"),
    (rating(item=True), "[1].item", "whole number"),
    (rating(item="\ud800"), "body", "Invalid JSON"),
    (rating(rated_at="2999-01-01"), "[1].rated_at", "future"),
    (rating(rated_at=float("inf")), "[1].rated_at", "future"),
    (rating(rated_at="0001-01-01T00:00:00Z"), "[1].rated_at", "before 1970"),
    (rating(rated_at="01/02/2020"), "[1].rated_at", "ISO 8601"),
    (rating(ratedAt="2020-01-01"), "[1].ratedAt", "not permitted"),
    (post("/ratings", GOOD | {"rating": 0}), "rating", "scale 1..5"),
    (post("/ratings", {"user": "ann", "rating": 4}), "item", "required"),
    (post("/ratings", [GOOD] * (limits.BATCH + 1)), "body", "at most 10000"),
    (post("/ratings", dict.fromkeys(range(100_001), 0)), "0", "not permitted"),
    (post("/recommend", dict.fromkeys(range(1_500), 0)), "body", "unknown or wrong fields"),
    (post("/ratings", [GOOD] * 5_000 + [GOOD | {"user": ""}]), "[5000].user", "1 to 256"),
    (post("/ratings", [GOOD] * 5_000 + [GOOD | {"x": [{}] * 9_000}]), "[5000].x", "not permitted"),
    (post("/ratings", [0] * 1_000_000), "[0]", "object"),
    (post("/ratings", json.dumps([GOOD] * 5_000)[:-1] + ",]"), "body", "trailing comma"),
    (post("/predict", {"pairs": [PAIR] * 5_000 + [{"user": "ann"}]}), "pairs[5000].item", "required"),
    (post("/predict", {"pairs": [PAIR] * (limits.BATCH + 1)}), "pairs", "at most 10000"),
    (post("/predict", [[PAIR] * 5_000]), "body", "object"),
    (post("/rank", {"items": ["x"] * 100_000, "user": "ann"}), "items", "at most 1000"),
    (post("/users/delete", [{"user": "ann"}, {"item": "sf-0"}]), "[1].user", "required"),
    (get("/popular?" + "k=1&" * 10_000), "query", "at most 2,000"),
    (get("/users/-/ratings?user=ann&user=bob"), "user", "not permitted"),
    (get("/users/ann/ratings?user=bob"), "user", "not permitted"),
    (get("/users/-/ratings?user="), "user", "1 to 256"),
    (post("/ratings", ""), "body", "Invalid JSON"),
    (post("/ratings", b'{"user": "\xff"}'), "body", "Invalid JSON"),
    (post("/ratings", "[" * 100_000), "body", "recursion limit"),
    (post("/predict", {"pairs": [{"user": "ann"}]}), "pairs[0].item", "required"),
    (post("/recommend", {"ratings": [{"item": "x", "rating": 9}]}), "ratings[0].rating", "scale 1..5"),
    (post("/rank", {"user": "ann", "items": ["x"] * 1001}), "items", "at most 1000"),
    (item(title="a\0b"), "title", "U+0000"),
    (item(hidden=None), "hidden", "boolean"),
    (item(added_at=None), "added_at", "ISO 8601"),
    (item(attributes={"size": {"eu": 40}}), "attributes.size", "flat array"),
    (item(attributes={"price": float("nan")}), "attributes.price", "finite"),
    (item(attributes={"code": 10**30}), "attributes.code", "2^63"),
    (item(attributes={f"a{n}": n for n in range(100)}), "attributes", "more than 100"),
    (get("/predict/a%00b/sf-0"), "user", "control character"),
    (get("/predict/ann/%FF"), "item", "UTF-8"),
    (get("/predict//sf-0"), "user", "1 to 256"),
    (get("/recommend/ann?k=1001"), "k", "1000"),
    (get("/recommend/ann?k=1&k=2"), "k", "once"),
    (get("/recommend/ann?k=101&explain=true"), "query", "at most 100"),
    (get("/recommend/ann?categroy=sf"), "categroy", "not permitted"),
    (post("/recommend?category=sf", {}), "query", "in the body"),
    (post("/rank?k=1", {"user": "ann", "items": []}), "query", "in the body"),
    (post("/ratings?rated_at=2020-01-01", GOOD), "query", "should be empty"),
    (("DELETE", "/items/sf-0?dry_run=true", None), "query", "no options"),
    (get("/recommend/ann?diversity=nan"), "diversity", "1"),
    (get("/popular?category=%FF"), "query", "UTF-8"),
    (get("/popular?" + "&".join(["category=x"] * 101)), "category", "at most 100"),
    (get("/popular?where=price"), "where[0]", "price<=20"),
    (get("/popular?where=price!=3"), "where[0]", "price<=20"),
    (get("/popular?where=price==3"), "where[0]", "price<=20"),
    (get("/popular?where=price<cheap"), "where[0]", "a number"),
    (get("/users/ann/ratings?cursor=x"), "cursor", "next_cursor"),
]


@pytest.mark.parametrize(("call", "field", "cause"), CASES, ids=[f"{case[1]} {case[2]}" for case in CASES])
def test_bad_input_names_the_field_and_the_cause_and_stores_nothing(api, call, field, cause):
    before = api.get("items", "sf-0")
    method, path, body = call
    problem = problem_in(api.http.request(method, path, content=body, headers=JSON), 422)
    assert problem["errors"][0]["field"] == field
    assert cause in problem["errors"][0]["message"]
    assert problem["detail"].startswith(field)
    assert (api.ratings_of("ann"), api.get("items", "sf-0")) == ({}, before)


def test_a_body_past_the_limit_is_refused_also_without_a_length(api):
    padding = b" " * (limits.BODY_BYTES + 1)
    for content in (padding, iter([padding])):
        assert "16 MiB" in problem_in(api.http.post("/ratings", content=content, headers=JSON), 413)["detail"]
    too_much_for_anybody = padding[: limits.PUBLIC_BODY_BYTES + 1]
    problem_in(api.http.post("/recommend", content=too_much_for_anybody, headers=JSON), 413)


def test_a_body_has_to_be_sent_as_json(api, user):
    body = json.dumps(GOOD | {"user": user})
    problem_in(api.http.post("/ratings", content=body, headers={"Content-Type": "text/plain"}), 415)
    as_windows_sends_it = {"Content-Type": "Application/JSON; charset=utf-8"}
    assert api.http.post("/ratings", content=f"\ufeff\r\n[{body}]", headers=as_windows_sends_it).is_success


def test_an_unknown_path_or_method_gets_a_problem(api):
    assert "%2F" in problem_in(api.http.get("/recommend/a/b"), 404)["detail"]
    problem_in(api.http.get("/users/ann%2Fratings/x"), 404)
    problem_in(api.http.get("/static/none.js"), 404)
    problem_in(api.http.post("/openapi.json"), 405)
    assert api.http.get("/health/ready?from=probe").is_success
    wrong_method = api.http.get("/ratings")
    problem_in(wrong_method, 405)
    assert wrong_method.headers["allow"] == "POST"


def test_the_openapi_document_has_plain_names_and_examples_that_work(workshop):
    http = workshop.api.http
    document = http.get("/openapi.json").json()
    operations = [one for methods in document["paths"].values() for one in methods.values()]
    names = [one["operationId"] for one in operations]
    assert len(set(names)) == len(names)
    assert {"rate", "predict", "recommend", "list_similar"} <= set(names)
    schemas = document["components"]["schemas"]
    assert all(name.isalpha() for name in schemas)
    assert not any("default" in field for field in schemas["ItemFields"]["properties"].values())
    bodies = {"/ratings": "NewRating", "/seen": "NewSeen", "/recommend": "Visitor", "/rank": "Candidates"}
    for path, name in bodies.items():
        assert http.post(path, json=schemas[name]["examples"][0]).status_code == 200
