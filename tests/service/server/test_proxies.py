"""Ids that a proxy could take for part of the path."""

import pytest

from tests.support.client import Client
from tests.support.proxies import NAIVE, caddy, documented_recipe, nginx

JSON = {"Content-Type": "application/json"}
PROXIES = {"nginx": lambda server: nginx(documented_recipe(), server), "caddy": caddy}


def odd_ids(victim):
    return [f"../../users/{victim}", "../../../elsewhere", "..", ".", "-", "a/b", "a//b", "%2F", "a+b ?#&=é"]


@pytest.mark.parametrize("name", PROXIES)
def test_the_documented_proxies_leave_ids_in_a_path_alone(workshop, name):
    user, victim = f"{name}/user", f"{name}-victim"
    with PROXIES[name](workshop.server) as proxy, Client(proxy.url, workshop.installation.key) as api:
        api.rate_all([(victim, "sf-0", 5), *((user, item, 4) for item in odd_ids(victim))])
        for item in odd_ids(victim):
            assert api.predict(user, item)["item"] == item
            assert api.delete("ratings", user, item) == 1
        assert (api.ratings_of(user), api.ratings_of(victim)) == ({}, {"sf-0": 5})

        longest = [f"{number:0256}" for number in range(240)]
        assert len(api.recommend(user, k=3, exclude=longest)) == 3
        assert api.http.post("/ratings", content=b"[]".ljust(16 << 20), headers=JSON).status_code == 200


def test_ids_in_a_body_or_a_query_pass_a_proxy_that_resolves_paths(workshop):
    ids = odd_ids("bystander")
    with nginx(NAIVE, workshop.server) as proxy, Client(proxy.url, workshop.installation.key) as api:
        api.call("PUT", "items", body=[{"item": id, "title": "Odd"} for id in ids])
        api.rate_all([("bystander", "sf-0", 5), *((id, item, 4) for id in ids for item in (id, "sf-0"))])
        for id in ids:
            prediction = api.get("predict", "-", "-", item=id, user=id)
            assert (prediction["user"], prediction["item"]) == (id, id)
            assert api.post("ratings", "delete", body=[{"user": id, "item": id}]) == {"deleted": 1}
            page = api.get("users", "-", "ratings", limit=5, user=id)
            assert [one["item"] for one in page["ratings"]] == ["sf-0"]
        assert api.post("items", "delete", body=[{"item": id} for id in ids]) == {"deleted": len(ids)}
        users = [{"user": id} for id in [*ids, ids[0], "nobody at all"]]
        assert api.post("users", "delete", body=users) == {"deleted": len(ids)}
    assert not any(workshop.api.ratings_of(id) for id in ids)
    assert workshop.api.ratings_of("bystander") == {"sf-0": 5}


def test_every_route_that_deletes_has_a_form_with_a_body(api):
    paths = api.http.get("/openapi.json").json()["paths"]
    resources = {path.split("/")[1] for path, operations in paths.items() if "delete" in operations}
    assert len(resources) >= 3
    assert all("requestBody" in paths[f"/{resource}/delete"]["post"] for resource in resources)
