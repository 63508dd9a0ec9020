"""docker-compose.scale.yml: a proxy, two replicas, two trainers, S3 and Dask."""

import httpx
import pytest

from tests.containers.stack import SCALE, Stack, make_project, resolve
from tests.support.scenario import run_scenario
from tests.support.servers import wait_for


@pytest.fixture(scope="module")
def stack(images, tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("project"), SCALE)
    with Stack(resolve(project), images, tmp_path_factory.mktemp("containers")) as started:
        # Each replica loads a new version in its own time, so the scenario reads from one of them.
        with started.client() as proxy, started.client(started["api"][0]) as replica:
            run_scenario(proxy, replica)
        yield started


def test_training_ran_on_dask(stack):
    script = """
from distributed import Client
with Client("tcp://scheduler:8786") as client:
    print(*client.run(lambda dask_worker: dask_worker.state.executed_count).values())
"""
    first, second = map(int, stack["trainer"][0].run("python", "-c", script).stdout.split())
    assert first + second > 0


def test_snapshots_are_in_s3_and_need_its_key(stack):
    for replica in stack["api"]:
        with stack.client(replica) as api:
            wait_for(api.version)
        assert any(replica.mounts["/data"].glob("snapshot-cache/*/*"))
    answer = httpx.get(f"http://{stack['s3'][0].address}:8333/penchant", trust_env=False)
    assert answer.status_code == 403


@pytest.mark.parametrize("user", ["a/b", "50%", "é", "..", "a//b", "a?b#c"])
def test_the_proxy_leaves_ids_in_paths_alone(api, user):
    api.rate(user, "sf-1", 5)
    assert api.ratings_of(user) == {"sf-1": 5}


def test_the_proxy_hides_the_loss_of_either_replica(stack, api):
    for replica in stack["api"]:
        replica.kill()
        # A write on a connection that has just died may get 502. Reads are sent again, and find those first.
        for _ in range(4):
            assert api.ratings_of(replica.hostname) == {}
        for number in range(6):
            api.rate(replica.hostname, f"sf-{number}", 5)
            assert len(api.ratings_of(replica.hostname)) == number + 1
        replica.start()
        wait_for(replica.is_healthy)


def test_the_proxy_logs_no_id(stack, api):
    (proxy,) = stack["proxy"]
    for replica in stack["api"]:
        replica.kill()
    status = api.http.get("/recommend/private-person").status_code
    for replica in stack["api"]:
        replica.start()
    wait_for(lambda: all(replica.is_healthy() for replica in stack["api"]))
    assert status == 502
    assert '"status":502' in proxy.output()
    assert "private-person" not in proxy.output()
