import asyncio
import json
import re
import socket
import time
from http.client import HTTPResponse

import pytest
from sqlalchemy import event

from penchant.service.access import Keyring, saved_api_key
from penchant.service.app import create_app
from penchant.service.http.routing import Route
from penchant.service.state import ServerConfig
from penchant.settings import Settings
from penchant.store import api_keys
from penchant.store.api_keys import Right
from tests.service.conftest import SHOP
from tests.support.servers import wait_for

OPEN = {"GET /", "GET /docs", "GET /openapi.json", "GET /health/live", "GET /health/ready"}
PUBLIC = {"GET /popular", "GET /latest", "GET /similar/{item}", "POST /recommend"}
READING_POSTS = {"POST /predict", "POST /rank"}


def right_for(operation):
    """What each route should need, worked out apart from what it declares."""
    if operation in OPEN:
        return None
    if operation in PUBLIC:
        return Right.public
    if " /admin/" in operation:
        return Right.admin
    return Right.read if operation.startswith("GET ") or operation in READING_POSTS else Right.write


def test_every_route_needs_its_right(two_workers, tmp_path):
    routes = create_app(ServerConfig(Settings(), "main", tmp_path)).routes
    assert all(isinstance(route, Route) for route in routes)
    operations = [f"{verb} {one.path}" for one in routes for verb in one.methods]
    assert set(operations) > OPEN | PUBLIC | READING_POSTS
    held = {right: api_keys.create(two_workers.store, f"walk-{right.name}", right) for right in Right}

    for right, key in [(None, None), (None, "not-a-key"), *held.items()]:
        with two_workers.server.client(key) as http:
            for operation in operations:
                needed = right_for(operation)
                expected = None if not needed else 401 if not right else 403 if right < needed else None
                status = http.request(*re.sub("{.*?}", "404", operation).split()).status_code
                assert (status if status in (401, 403) else None) == expected, (operation, right)
                assert status < 500


@pytest.mark.parametrize(
    "path", ["/nothing", "/%75sers/ann/ratings", "/users/ann/ratings/", "/health%2Flive"]
)
def test_a_path_that_is_no_route_needs_a_key_too(two_workers, path):
    with two_workers.server.client() as http:
        refused = http.get(path)
    assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
    assert refused.headers["content-type"] == "application/problem+json"
    assert two_workers.server.http.get(path).status_code == 404


def test_the_open_files_end_at_their_folder(two_workers):
    with two_workers.server.client() as http:
        assert http.get("/openapi.json").status_code == http.get("/static/main.js").status_code == 200
        assert http.get("/static/%2E%2E/pages.py").status_code == 404
        assert http.get("/static/%00").status_code == 404


def test_the_scheme_may_be_in_any_case_but_not_missing(two_workers):
    key = two_workers.installation.key
    statuses = [
        two_workers.server.http.get("/popular", headers={"Authorization": value}).status_code
        for value in (f"bearer {key}", f"Bearer  {key}", key, f"Basic {key}", "Bearer", f"Bearer {key[:-1]}")
    ]
    assert statuses == [200, 200, 401, 401, 401, 401]


def test_a_key_works_at_once_on_every_worker_until_it_is_revoked(two_workers):
    with two_workers.server.client(api_keys.create(two_workers.store, "brief", Right.read)) as http:

        def statuses():
            return {http.get("/status", headers={"Connection": "close"}).status_code for _ in range(20)}

        assert statuses() == {200}
        api_keys.revoke(two_workers.store, "brief")
        wait_for(lambda: statuses() == {401}, 30)


def test_unknown_keys_cause_at_most_twenty_queries_a_second(store):
    queries = []
    event.listen(store.engine, "before_cursor_execute", lambda *_: queries.append(None))

    async def flood():
        keyring = Keyring("main")
        for _ in range(5):
            await asyncio.gather(*(keyring.reload(store) for _ in range(100)))

    began = time.monotonic()
    asyncio.run(flood())
    assert 5 <= len(queries) <= 1 + 20 * (time.monotonic() - began)


def test_only_the_chosen_origin_is_let_in(two_workers):
    def allowed(origin):
        asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        with two_workers.server.client() as http:
            answers = [http.options("/recommend", headers={"Origin": origin} | asked)]
            answers.append(http.get("/popular", headers={"Origin": origin}))
        return [(one.status_code, one.headers.get("access-control-allow-origin")) for one in answers]

    assert allowed(SHOP) == [(200, SHOP), (401, SHOP)]
    assert allowed("https://pages.example") == [(400, None), (401, None)]


def test_the_saved_key_lasts_and_an_empty_file_is_no_key(tmp_path):
    file = tmp_path / "data" / "api-key"
    assert saved_api_key(file) == saved_api_key(file) != saved_api_key(tmp_path / "other")
    file.write_text("\n")
    assert len(saved_api_key(file)) > 40


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"GET /popular?exclude=" + 70_000 * b"x" + b" HTTP/1.1\r\n\r\n", 414),
        (b"GET /similar/" + 20_000 * b"%41" + b" HTTP/1.1\r\n\r\n", 414),
        ((b"GET /popular HTTP/1.1\r\nCookie: " + (1 << 20) * b"x")[: (512 << 10) + 1], 431),
        (b"GET /popular HTTP/1.1\r\n" + 1_001 * b"a:b\r\n" + b"c:d", 431),
        (b"CONNECT / HTTP/1.1\r\n\r\n", 400),
        ("GET /similar/é HTTP/1.1\r\n\r\n".encode(), 400),
    ],
    ids=["address", "path", "headers", "many headers", "tunnel", "not encoded"],
)
def test_a_head_that_is_too_long_or_not_http_gets_a_problem(two_workers, head, status):
    with socket.create_connection(("127.0.0.1", two_workers.server.port), timeout=60) as connection:
        connection.sendall(head)
        response = HTTPResponse(connection)
        response.begin()
        assert response.status == json.load(response)["status"] == status
