"""Events that come late, early or twice, and what is left of erased data."""

import random
import signal
import subprocess
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from penchant import times
from penchant.files.importing import Import
from penchant.files.options import ReadOptions
from penchant.settings import Settings
from penchant.store.bulk.merging import Policy
from penchant.store.events import Rating
from penchant.store.opening import open_store
from tests.support.client import ids_of
from tests.support.servers import wait_for
from tests.support.service import running_service
from tests.support.stored import dump, stored_ratings, write

PAST = "2020-01-01T00:00:00Z"


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def service(request, tmp_path_factory):
    with ExitStack() as stack:
        is_shared = request.param == "postgresql"
        url = stack.enter_context(request.getfixturevalue("postgres").database()) if is_shared else None
        yield stack.enter_context(running_service(tmp_path_factory.mktemp("service"), database_url=url))


def load(service, text, policy=None, **reading):
    file = service.installation.folder / "source.csv"
    file.write_text(text)
    return +Import(file, ReadOptions(**reading), policy or Policy()).run(service.store)


def ahead(**span):
    return (datetime.now(UTC) + timedelta(**span)).isoformat()


def test_a_deletion_or_erasure_may_come_before_its_ids(service):
    api = service.api
    assert api.post("ratings", "delete", body=[{"user": "early", "item": "first"}]) == {"deleted": 0}
    assert api.delete("users", "unmet") == api.delete("items", "unheard") == 0
    for user, item in ("early", "first"), ("unmet", "second"), ("third", "unheard"):
        assert api.rate(user, item, 4, rated_at=PAST) == {"accepted": 0, "ignored": 1}
        assert load(service, f"{user},{item},4,{PAST}\n") == {"gone": 1}
        assert api.http.get(f"/items/{item}").status_code == 404
        assert api.rate(user, item, 2)["accepted"] == 1
        assert api.ratings_of(user) == {item: 2}


def test_an_item_lasts_as_long_as_its_events_or_its_entry(service):
    api = service.api
    api.patch("described")
    for _ in range(2):
        api.rate_all([("fleeting", item, 3) for item in ("described", "named")])
        assert api.ratings_of("fleeting") == {"described": 3, "named": 3}
        assert {"described", "named"} <= set(ids_of(api.get("latest", k=1000)))
        api.post(
            "ratings", "delete", body=[{"user": "fleeting", "item": item} for item in ("described", "named")]
        )
        assert {"described", "named"} & set(ids_of(api.get("latest", k=1000))) == {"described"}


def test_nothing_brings_back_an_erased_users_ratings_or_items(service):
    api, file = service.api, "user,item,rating\nleaver,diary,5\nleaver,shared,4\nstayer,shared,3\n"
    load(service, file)
    assert api.delete("users", "leaver") == 1
    api.delete("ratings", "leaver", "diary")
    assert "leaver" not in dump(service.store)
    assert "diary" not in dump(service.store)
    assert {"diary", "shared"} & set(ids_of(api.get("latest", k=1000))) == {"shared"}
    api.see("leaver", "shared")
    assert load(service, file, Policy("replace")) == {"gone": 2, "same": 1}
    assert api.ratings_of("leaver") == {}


def test_an_erased_id_leaves_the_files_also_when_a_long_read_delays_that(tmp_path):
    def left():
        files = sorted(service.installation.data_dir.glob("penchant.db*"))
        # Closing these files here would drop this process's locks on them.
        return subprocess.run(["grep", "-aoh", "secret-[0-9]*", *files], capture_output=True).stdout.split()

    with running_service(tmp_path) as service:
        rows = [
            (f"{'secret' if n % 50 == 0 else 'second'}-{n * 7919 % 5000}", f"i{n % 9}", 3)
            for n in range(5000)
        ]
        for first in range(0, 5000, 500):
            service.api.rate_all(rows[first : first + 500])
        with service.store.read() as connection:
            connection.exec_driver_sql("SELECT * FROM penchant_state").all()
            for user, _, _ in rows[::50]:
                service.api.delete("users", user)
            assert left()
        wait_for(lambda: not left(), 30)


def test_a_clock_that_runs_ahead_harms_nobody(service):
    api = service.api
    api.rate("hasty", "clock", 5, rated_at=ahead(hours=23))
    load(service, f"hastier,clock,5,{ahead(hours=23)}\n")
    for user in "hasty", "hastier":
        assert datetime.fromisoformat(
            api.get("users", user, "ratings")["ratings"][0]["rated_at"]
        ) <= datetime.now(UTC)
        assert api.rate(user, "clock", 2, rated_at=ahead())["accepted"] == 1
        assert api.ratings_of(user) == {"clock": 2}

    api.post("ratings", "delete", body=[{"user": "hasty", "item": "clock", "deleted_at": ahead(hours=23)}])
    api.see("hastier", "clock", seen_at=ahead(hours=23))
    api.delete("items", "clock")
    assert datetime.fromisoformat(api.patch("clock", added_at=ahead(hours=23))["added_at"]) <= datetime.now(
        UTC
    )
    time.sleep(0.002)
    others = [
        {"user": f"punctual-{n}", "item": "clock", "rating": 3, "rated_at": ahead()} for n in range(100)
    ]
    assert api.post("ratings", body=others) == {"accepted": 100, "ignored": 0}


def test_a_replicas_own_clock_dates_nothing(service, monkeypatch):
    now = times.now()
    with monkeypatch.context() as fast:
        fast.setattr(times, "now", lambda: now + 3_600_000)
        write(service.store, Rating("relayed", "clock", 5))
    assert service.api.rate("relayed", "clock", 2, rated_at=ahead())["accepted"] == 1


def test_a_dismissal_stands_until_it_is_deleted(service):
    api = service.api

    def is_dismissed():
        return api.get("users", "choosy", "seen")["seen"][0]["dismissed"]

    api.see("choosy", "bore", dismissed=True)
    api.see("choosy", "bore")
    load(service, f"user,item,time\nchoosy,bore,{ahead(hours=1)}\n", subject="seen")
    load(service, "user,item\nchoosy,bore\n", Policy("replace"), subject="seen")
    assert is_dismissed()
    api.delete("ratings", "choosy", "bore")
    api.see("choosy", "bore")
    assert not is_dismissed()


def test_a_mirror_spares_what_was_acknowledged_after_its_launch(installation, database_url):
    installation.settings["database_url"] = database_url
    source = installation.folder / "source.csv"
    source.write_text("user,item,rating\nann,dune,4\n")
    with open_store(Settings(data_dir=installation.data_dir, database_url=database_url)) as store:
        write(store, Rating("ann", "dune", 4), Rating("stale", "dune", 1))
        # The system knows a launch to a hundredth of a second.
        time.sleep(0.03)
        mirror = installation.start("import", source, "--mirror", "--allow-mass-deletion")
        # Stopped, it is as slow to start as on any busy machine.
        mirror.popen.send_signal(signal.SIGSTOP)
        write(store, Rating("bob", "dune", 2), Rating("cy", "dune", 3, at=10**12))
        mirror.popen.send_signal(signal.SIGCONT)
        assert mirror.popen.wait() == 0, mirror.output()
        assert {user for user, _ in stored_ratings(store)} == {"ann", "bob", "cy"}


def test_a_time_means_the_same_posted_and_imported(service):
    chance = random.Random(0)
    numbers = [round(10 ** chance.uniform(0, 20), chance.choice([None, 2])) for _ in range(300)]
    numbers += [
        20240531,
        20241399,
        202405311830,
        200000000000,
        20240531183059,
        45366.54,
        0,
        -5,
        2024,
        1e8,
        1e11,
    ]
    texts = ["20240531", "1710507600", "2024-05-31", "2024-05-31T18:30:00.9996", "2024-05-31 18:30:00-07:00"]
    times = dict(enumerate([*numbers, *texts]))
    for item, at in times.items():
        service.api.http.post("/ratings", json={"user": "poster", "item": item, "rating": 3, "rated_at": at})
    file = service.installation.folder / "times.csv"
    file.write_text("user,item,rating,time\n" + "".join(f"importer,{n},3,{at}\n" for n, at in times.items()))
    Import(file, rejects_folder=file.parent).run(service.store)
    posted, imported = (
        {
            one["item"]: one["rated_at"]
            for one in service.api.get("users", user, "ratings", limit=1000)["ratings"]
        }
        for user in ("poster", "importer")
    )
    assert posted == imported
    assert posted["300"] == "2024-05-31T00:00:00Z"
