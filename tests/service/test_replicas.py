"""Two API replicas and two trainers, as processes that share PostgreSQL and S3 and no folder."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from tests.support.client import Client
from tests.support.scenario import run_scenario, two_camps
from tests.support.servers import Installation, wait_for


@pytest.fixture
def cluster(postgres, s3, tmp_path):
    with postgres.database() as url, ExitStack() as stack:

        def machine(name):
            shared = {"database_url": url, "snapshot_url": s3.url, "lease_seconds": 3, "retrain_seconds": 1}
            return stack.enter_context(Installation(tmp_path / name, **shared))

        def add_replica(name):
            installation = machine(name)
            server = installation.serve("--no-trainer")
            return server, stack.enter_context(Client(server.url, installation.key))

        trainers = [machine(name).start("trainer") for name in ("trainer-1", "trainer-2")]
        servers, apis = zip(add_replica("api-1"), add_replica("api-2"), strict=True)
        yield SimpleNamespace(trainers=trainers, servers=servers, apis=apis, add_replica=add_replica)


def test_what_is_written_to_one_replica_shows_in_the_next_read_from_the_other(cluster):
    run_scenario(*cluster.apis)

    for turn in range(40):
        writer, reader = cluster.apis[turn % 2], cluster.apis[1 - turn % 2]
        user = f"visitor-{turn // 4}"
        first = reader.recommend(user)[0]
        writer.rate(user, first, 4)
        assert first not in reader.recommend(user, k=100)
        assert reader.ratings_of(user)[first] == 4


def test_losing_a_replica_loses_no_rating(cluster):
    doomed, survivor = cluster.apis
    doomed.rate_all(two_camps())
    wait_for(survivor.version)
    acknowledged = []

    def write_until_cut_off(user):
        for number in itertools.count():
            doomed.rate(user, f"book-{number}", 1 + number % 5)
            acknowledged.append((user, f"book-{number}", 1 + number % 5))

    users = [f"writer-{number}" for number in range(4)]
    with ThreadPoolExecutor(len(users)) as pool:
        writers = [pool.submit(write_until_cut_off, user) for user in users]
        try:
            wait_for(lambda: len(acknowledged) >= 100 or any(writer.done() for writer in writers))
        finally:
            cluster.servers[0].kill()
    assert all(isinstance(writer.exception(), httpx.TransportError) for writer in writers)
    assert len(acknowledged) >= 100

    # The replacement starts with an empty disk.
    _, replacement = cluster.add_replica("api-3")
    for api in (survivor, replacement):
        stored = {(user, *rating) for user in users for rating in api.ratings_of(user).items()}
        assert stored >= set(acknowledged)
        assert api.get("recommend", "sf-fan-0")["source"] == "personal"


def test_losing_the_trainer_at_work_loses_no_rating(cluster):
    rows = two_camps()
    cluster.apis[0].rate_all(rows[::2])
    (doomed, *_) = wait_for(lambda: [one for one in cluster.trainers if "Training, because" in one.output()])
    doomed.kill()
    cluster.apis[1].rate_all(rows[1::2])

    (survivor,) = set(cluster.trainers) - {doomed}
    done = rf"Version (\d+), trained on {len(rows)} ratings, is active"
    version = int(wait_for(lambda: re.search(done, survivor.output()))[1])
    for api in cluster.apis:
        wait_for(lambda api=api: (api.version() or 0) >= version)
        assert api.get("recommend", "sf-fan-0")["source"] == "personal"
