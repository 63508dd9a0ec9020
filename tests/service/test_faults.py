"""The service under concurrent requests, while it is killed, loses its database, or swaps its model."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx

from penchant.store import api_keys, versions
from penchant.store.api_keys import Right
from tests.support.client import Client
from tests.support.postgres import Postgres
from tests.support.scenario import GENRES, two_camps
from tests.support.servers import wait_for
from tests.support.service import running_service

ITEMS = [item for items in GENRES.values() for item in items]


@contextmanager
def load(server, key, *steps):
    """Repeat each `step(http)` on a thread and connection of its own. Raise what any of them raised."""
    done = threading.Event()

    def repeat(step):
        with server.client(key) as http:
            while not done.wait(0.002):
                step(http)

    with ThreadPoolExecutor(len(steps)) as threads:
        running = [threads.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            done.set()
        for one in running:
            one.result()


class Batches:
    """Each batch rates every item for a new user, so half a batch would show."""

    def __init__(self):
        self._numbers = itertools.count()
        self.statuses = {}

    def send(self, http):
        user = f"writer-{next(self._numbers)}"
        self.statuses[user] = None
        batch = [{"user": user, "item": item, "rating": 3} for item in ITEMS]
        self.statuses[user] = http.post("/ratings", json=batch).status_code

    def wait_for_more(self, status, count):
        def seen():
            return list(self.statuses.values()).count(status)

        target = seen() + count
        wait_for(lambda: seen() >= target, 60)

    def check(self, api):
        for user, status in self.statuses.items():
            stored = len(api.ratings_of(user))
            assert stored in ({len(ITEMS)} if status == 200 else {0, len(ITEMS)}), (user, status)


def test_kill_9_loses_no_acknowledged_rating_and_leaves_no_half_batch(installation, database_url):
    installation.settings["database_url"] = database_url
    chance, batches = random.Random(0), Batches()

    def send(http):
        with suppress(httpx.TransportError):
            batches.send(http)

    server = installation.serve("--no-trainer")
    for _ in range(3):
        with load(server, installation.key, *6 * [send]):
            batches.wait_for_more(200, 10)
            time.sleep(chance.uniform(0, 0.2))
            server.kill()
        server = installation.serve("--no-trainer", port=server.port)
    assert set(batches.statuses.values()) == {200, None}
    with Client(server.url, installation.key) as api:
        batches.check(api)


def test_through_outages_of_postgresql_reads_go_on_and_no_write_is_lost(tmp_path):
    with (
        Postgres(durable=True) as postgres,
        postgres.database() as url,
        running_service(tmp_path, database_url=url, database_timeout=2) as service,
    ):
        server, batches, stale = service.stock().server, Batches(), []

        def read(http):
            answer = http.get("/recommend/sf-fan-0").raise_for_status().json()
            assert (answer["source"], len(answer["items"])) == ("personal", 10)
            stale.append(answer["stale"])

        def check(is_away):
            batches.wait_for_more(503 if is_away else 200, 3)
            wait_for(lambda: stale[-1] == is_away, 60)
            metrics = server.http.get("/metrics").raise_for_status().text
            assert f"penchant_database_up {float(not is_away)}" in metrics

        # A stored key has to outlast the outage too.
        with load(
            server, api_keys.create(service.store, "app", Right.write), read, read, batches.send, batches.send
        ):
            check(is_away=False)
            with postgres.frozen():
                check(is_away=True)
            check(is_away=False)
            postgres.stop()
            try:
                check(is_away=True)
            finally:
                postgres.start()
            check(is_away=False)
        assert set(batches.statuses.values()) == {200, 503}
        batches.check(service.api)


def test_100_swaps_fail_no_request_and_mix_no_versions(tmp_path, database_url):
    with running_service(tmp_path, "--workers", 2, database_url=database_url) as service:
        api = service.stock().api
        # The people who are asked about stay as they are, so each version has one right answer.
        api.rate_all([(f"other-{user}", item, 6 - rating) for user, item, rating in two_camps()[:400]])
        service.train()
        pairs = [{"user": f"sf-fan-{number}", "item": item} for number in range(10) for item in ITEMS]
        questions = [
            lambda http: http.post("/predict", json={"pairs": pairs}),
            lambda http: http.get("/recommend/crime-fan-0"),
            lambda http: http.get("/similar/sf-0"),
        ]
        right = {}
        for version in (1, 2):
            service.roll_back(version)
            right[version] = [ask(api.http).json() for ask in questions]
        assert right[1][0]["predictions"] != right[2][0]["predictions"]

        def checker(number):
            def check(http):
                answer = questions[number](http).raise_for_status().json()
                assert answer == right[answer["model_version"]][number]

            return check

        with load(service.server, service.installation.key, *map(checker, [0, 0, 1, 1, 2])):
            for swap in range(100):
                versions.pin(service.store, version := 1 + swap % 2)
                wait_for(lambda version=version: api.version() == version)


def test_a_server_that_cannot_reach_the_model_refuses_to_guess_and_recovers(tmp_path):
    with running_service(tmp_path) as service:
        installation = service.stock().installation
        service.server.kill()
        # Reading a link to itself fails as a broken mount does, and that is not damage.
        folder = installation.data_dir / "snapshots"
        kept = folder.rename(folder.with_name("kept"))
        folder.symlink_to(folder)
        server = installation.serve("--no-trainer", until="/health/live")
        assert not server.is_ready()
        for path in ("/predict/sf-fan-0/sf-0", "/recommend/sf-fan-0", "/similar/sf-0", "/popular"):
            refused = server.http.get(path)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert "cannot load the active model" in refused.json()["detail"]
        server.ok("POST", "/ratings", {"user": "ann", "item": "sf-0", "rating": 5})
        assert server.ok("GET", "/latest")["items"]
        assert server.ok("GET", "/status")["model_version"] == 1

        folder.unlink()
        kept.rename(folder)
        wait_for(server.is_ready)
        assert server.ok("GET", "/recommend/ann")["source"] == "personal"


def test_with_a_damaged_snapshot_the_last_good_one_serves_until_a_new_one(tmp_path, database_url):
    with running_service(tmp_path, database_url=database_url) as service:
        installation, served = service.stock().installation, set()
        service.train()
        service.server.kill()
        snapshot = installation.data_dir / "snapshots" / versions.find(service.store, 2).path
        largest = max(snapshot.glob("*.npy"), key=lambda file: file.stat().st_size)
        largest.write_bytes(largest.read_bytes()[:-1])

        def read(http):
            answer = http.get("/recommend/sf-fan-0").raise_for_status().json()
            assert answer["source"] == "personal"
            served.add(answer["model_version"])

        with load(installation.serve("--no-trainer"), installation.key, read):
            wait_for(lambda: 1 in served, 60)
            installation.start("trainer")
            wait_for(lambda: 3 in served)
        assert served == {1, 3}
