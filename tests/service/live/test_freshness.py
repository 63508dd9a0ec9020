from concurrent.futures import ThreadPoolExecutor

from penchant.store import events
from tests.support.client import Client
from tests.support.postgres import Postgres
from tests.support.servers import wait_for
from tests.support.service import running_service


def test_with_two_workers_a_rated_item_never_comes_back(tmp_path, database_url):
    with running_service(tmp_path, "--workers", "2", database_url=database_url) as service:
        service.api.call("PUT", "items", body=[{"item": f"extra-{number}"} for number in range(250)])
        service.stock()
        wait_for(lambda: service.server.output().count("Serving model version 1") == 2)

        def rate_the_top_item(user):
            with Client(service.server.url, service.installation.key, keep_alive=False) as api:
                rated, listed = set(), api.recommend(user)
                for _ in range(250):
                    api.rate(user, listed[0], 4)
                    rated.add(listed[0])
                    listed = api.recommend(user)
                    assert len(listed) == 10
                    assert rated.isdisjoint(listed)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(rate_the_top_item, ["sf-fan-0", "crime-fan-0", "ann", "bob"]))


def test_a_command_shows_in_the_next_read(workshop, user):
    api = workshop.api
    before = api.version()
    events.write(workshop.store, [[events.Rating(user, "sf-0", 5)]])
    workshop.installation.run("models", "activate", before)
    assert "sf-0" not in api.recommend(user, k=1000)
    after = workshop.train()
    workshop.installation.run("models", "activate", before)
    assert api.version() == before != after


def test_without_the_database_reads_say_stale_and_writes_are_refused(tmp_path):
    with (
        Postgres() as postgres,
        postgres.database() as url,
        running_service(tmp_path, database_url=url, database_timeout=2) as service,
    ):
        api = service.stock().api
        api.rate("ann", "sf-0", 5)
        api.rate("sf-fan-0", "sf-0", 5)
        listed = api.recommend("ann")

        def check_outage():
            answer = wait_for(lambda: (one := api.get("recommend", "ann"))["stale"] and one)
            assert [one["item"] for one in answer["items"]] == listed
            unread = api.predict("sf-fan-0", "sf-1")
            assert (unread["source"], unread["stale"]) == ("personal", True)
            assert len(api.get("popular", days=7)["items"]) == 10
            assert api.get("health", "ready") == {"status": "ready"}
            write = api.http.post("/seen", json={"user": "bob", "item": "sf-0"})
            for refused in (write, api.http.get("/users/ann/ratings")):
                assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")

        def check_recovery():
            wait_for(lambda: not api.get("popular")["stale"])
            wait_for(lambda: api.http.post("/seen", json={"user": "bob", "item": "sf-0"}).is_success)
            assert "sf-0" not in api.recommend("bob", k=100)

        with postgres.frozen():
            check_outage()
        check_recovery()
        postgres.stop()
        try:
            check_outage()
        finally:
            postgres.start()
        check_recovery()
