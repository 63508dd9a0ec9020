import asyncio
import json
import logging
import math
import subprocess
import sys

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.responses import Response

from penchant.service.http.routing import Api, Router
from penchant.service.monitoring import requests
from penchant.service.monitoring.counters import Counters
from penchant.service.monitoring.logs import JsonFormatter
from penchant.service.monitoring.requests import RequestMonitor
from penchant.store import events
from penchant.store.statistics import count_distributions
from tests.support.servers import wait_for
from tests.support.service import running_service

ANEW = {"Connection": "close"}


def metric(service, name, **labels):
    """Add up the samples that have these labels."""
    text = service.server.http.get("/metrics", headers=ANEW).raise_for_status().text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return sum(one.value for one in samples if one.name == name and labels.items() <= one.labels.items())


def requests_logged(service, **fields):
    return [line for line in service.server.logs() if fields.items() <= line.items()]


def test_requests_are_counted_over_all_workers(two_workers):
    route, asked = "/users/{user}/seen", 0
    before = metric(two_workers, "penchant_requests_total", route=route)
    known = len(requests_logged(two_workers, route=route))

    def both_have_answered():
        nonlocal asked
        asked += 1
        two_workers.server.http.get(f"/users/user-{asked}/seen", headers=ANEW).raise_for_status()
        return len({line["pid"] for line in requests_logged(two_workers, route=route)[known:]}) == 2

    wait_for(both_have_answered)
    total = before + asked
    wait_for(
        lambda: all(metric(two_workers, "penchant_requests_total", route=route) == total for _ in range(8)),
        30,
    )
    assert metric(two_workers, "penchant_request_seconds_bucket", route=route, le="+Inf") == total
    logged = sum(line["seconds"] for line in requests_logged(two_workers, route=route))
    assert metric(two_workers, "penchant_request_seconds_sum", route=route) == pytest.approx(
        logged, abs=1e-6 * total
    )
    assert "user-1" not in two_workers.server.http.get("/metrics").text


def test_the_model_and_its_training_are_measured(two_workers):
    [active] = [one for one in two_workers.api.get("admin", "models")["versions"] if one["active"]]
    assert metric(two_workers, "penchant_model_version") == active["version"]
    assert metric(two_workers, "penchant_held_out_rmse", of="model") == active["metrics"]["model"]["rmse"]
    assert metric(two_workers, "penchant_model_age_seconds") > 0
    assert metric(two_workers, "penchant_training_seconds") > 0
    behind = metric(two_workers, "penchant_untrained_events")
    two_workers.api.rate("a-newcomer", "sf-0", 4)
    assert metric(two_workers, "penchant_untrained_events") == behind + 1


def test_fallbacks_and_the_live_error(tmp_path):
    with running_service(tmp_path) as service:
        api = service.stock().api
        assert api.get("statistics")["live_rmse"] is None
        pairs = [{"user": user, "item": "sf-0"} for user in ("sf-fan-1", "sf-fan-2", "nobody")]
        api.post("predict", body={"pairs": pairs})
        api.recommend("nobody")
        api.get("popular")
        sources = api.get("statistics")["sources"]
        assert (sources["personal"], sources["item_average"], sources["popular"]) == (2, 1, 1)

        errors = []
        for user, rating in (("sf-fan-1", 1), ("nobody", 5)):
            errors.append(api.predict(user, "sf-0")["rating"] - rating)
            api.rate(user, "sf-0", rating)
        api.rate("a-backfill", "sf-0", 1, rated_at="2020-01-01T00:00:00Z")
        assert api.http.post("/ratings", json={"user": "u", "item": "sf-0", "rating": 99}).status_code == 422
        found = api.get("statistics")
        assert found["live_samples"] == metric(service, "penchant_live_samples_total") == 2
        assert found["live_rmse"] == pytest.approx(math.hypot(*errors) / math.sqrt(2))

        # By default a line is written for a refusal, and none for a quick answer.
        lines = requests_logged(service, message="request")
        assert [line["status"] for line in lines if line["seconds"] < 1] == [422]


def test_logs_hold_request_ids_and_routes_but_no_user_or_key(two_workers):
    http = two_workers.server.http
    made = http.get("/recommend/private-person?exclude=private-item").headers["x-request-id"]
    kept = http.get("/private-person", headers={"X-Request-ID": "from-the-proxy"}).headers["x-request-id"]
    replaced = http.get("/popular", headers={"X-Request-ID": '"<odd>"'}).headers["x-request-id"]
    assert kept == "from-the-proxy"
    assert replaced.isalnum()
    assert replaced != made

    [line] = wait_for(lambda: requests_logged(two_workers, request_id=made))
    assert (line["method"], line["route"], line["status"]) == ("GET", "/recommend/{user}", 200)
    wait_for(lambda: requests_logged(two_workers, request_id=kept, route="unrouted", status=404))
    assert "private" not in two_workers.server.output()
    assert two_workers.installation.key not in two_workers.server.output()


def test_a_failure_is_logged_with_its_id_and_stack_and_without_its_data(tmp_path, caplog):
    api, router = Api(), Router()

    @router.get("/fail/{user}")
    async def fail(user: str) -> None:
        raise KeyError(user)

    async def ask():
        transport = httpx.ASGITransport(RequestMonitor(api, Counters(tmp_path), log_all=False))
        async with httpx.AsyncClient(transport=transport) as http:
            return await http.get("http://localhost/fail/private-person")

    api.include_router(router)
    response = asyncio.run(ask())
    [text] = [JsonFormatter().format(record) for record in caplog.records if record.levelname == "ERROR"]
    assert "private-person" not in text
    line = json.loads(text)
    assert (line["status"], line["error"], line["route"]) == (500, "KeyError", "/fail/{user}")
    assert line["request_id"] == response.headers["x-request-id"]
    assert line["stack"][-1].endswith("in fail")


def send(monitor, methods):
    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(monitor)) as http:
            for method in methods:
                await http.request(method, "http://localhost/nowhere")

    asyncio.run(ask())


def test_a_caller_cannot_choose_labels(tmp_path):
    send(RequestMonitor(Api(), counters := Counters(tmp_path), log_all=False), ["GET", "PURGE", "MKCOL"])
    assert {method for method, _ in asyncio.run(counters.sums())["seconds"]} == {"GET", "other"}


def test_a_flood_of_refusals_is_counted_and_leaves_the_log_room_for_failures(tmp_path, caplog, monkeypatch):
    async def answer(scope, receive, send):
        await Response(status_code=401 if scope["method"] == "GET" else 503)(scope, receive, send)

    caplog.set_level(logging.INFO, requests.logger.name)
    monitor = RequestMonitor(answer, counters := Counters(tmp_path), log_all=False)
    for second, methods in enumerate([150 * ["GET"] + ["POST"], ["GET"]]):
        monkeypatch.setattr(requests, "perf_counter", second.__float__)
        send(monitor, methods)
    lines = [record for record in caplog.records if record.name == requests.logger.name]
    assert [line.fields["status"] for line in lines] == 100 * [401] + [503, 401]
    assert sum(asyncio.run(counters.sums())["requests"].values()) == 152


def test_workers_that_die_leave_their_counts_and_no_pile_of_files(tmp_path):
    living = Counters(tmp_path)
    living.counts["requests", "GET", 200] += 1
    life = (
        "import asyncio, pathlib, sys; "
        "from penchant.service.monitoring.counters import Counters;"
        "counters = Counters(pathlib.Path(sys.argv[1])); counters.counts['requests', 'GET', 200] += 10;"
        "asyncio.run(counters.flush())"
    )
    for _ in range(3):
        subprocess.run([sys.executable, "-c", life, tmp_path], check=True)
    assert asyncio.run(living.sums())["requests"] == {("GET", 200): 31}
    assert len(list(tmp_path.glob("*.json"))) == 2


def test_distributions(store):
    day = 86_400_000
    rows = [("ann", "dune", 5, day), ("bob", "dune", 4.49, 2 * day - 1), ("bob", "heat", 4.5, 3 * day)]
    events.write(store, [[events.Rating(*row) for row in rows]])
    found = count_distributions(store)
    assert (found.days, found.ratings, found.ratings_an_item) == ({1: 2, 3: 1}, {4.5: 2, 5: 1}, {1: 1, 2: 1})
