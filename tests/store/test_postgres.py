"""PostgreSQL as people run it: tuned for speed, with idle limits, standbys, poolers and narrow roles."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from penchant.errors import PenchantError
from penchant.files.formats.query import SqlSource
from penchant.files.importing import Import
from penchant.items import Edit
from penchant.settings import Settings
from penchant.store import catalogue, feed
from penchant.store.bulk.merging import Policy
from penchant.store.events import Counts, Rating
from penchant.store.opening import open_store
from tests.support.pgbouncer import pgbouncer
from tests.support.postgres import Postgres
from tests.support.servers import free_port, wait_for
from tests.support.service import running_service
from tests.support.stored import stored_ratings, write

MIRROR = Policy("replace", mirror=True, allow_mass_deletion=True)


@pytest.fixture
def url(postgres):
    with postgres.database() as url:
        yield url


def run(url, statement):
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def load(store, folder, text, policy=MIRROR):
    (file := folder / f"{uuid.uuid4()}.csv").write_text(text)
    return +Import(file, policy=policy).run(store)


def test_a_crash_loses_no_write_though_the_server_commits_lazily(tmp_path):
    with Postgres() as server:
        url = server.url("postgres")
        for setting in "synchronous_commit = off", "wal_writer_delay = '10s'":
            run(url, f"ALTER SYSTEM SET {setting}")
        server.stop()
        server.start()
        with open_store(Settings(database_url=url)) as store:
            run(url, "CHECKPOINT")
            for n in range(20):
                write(store, Rating(f"u{n}", "dune", 4))
            server.stop()
        server.start()
        with open_store(Settings(database_url=url)) as store:
            assert len(stored_ratings(store)) == 20


def test_connections_that_were_closed_while_idle_are_replaced_unnoticed(url):
    def close_several():
        with store.connect(), store.connect():
            state = store.state()
        run(url, f"SELECT pg_terminate_backend(pid) {others}")
        wait_for(lambda: not run(url, f"SELECT pid {others}"))
        return state

    others = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'penchant'"
    with open_store(Settings(database_url=url), timeout=60) as store:
        close_several()
        assert write(store, Rating("ann", "dune", 4)) == Counts(1, 0)
        known = close_several()
        assert feed.poll(store, known) is None


def test_of_several_hosts_the_one_that_takes_writes_is_used(postgres, url, tmp_path):
    name = url.rpartition("/")[2]
    with Postgres() as standby:
        standby.execute(f"CREATE DATABASE {name}")
        standby.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        hosts = ",".join(f"127.0.0.1:{port}" for port in (free_port(), standby.port, postgres.port))
        with open_store(Settings(database_url=f"postgresql://penchant:hunter2@{hosts}/{name}")) as store:
            assert write(store, Rating("ann", "dune", 4)) == Counts(1, 0)
            assert "hunter2" not in store.location
            source = SqlSource(
                f"postgres://penchant@{hosts}/{name}", "SELECT 'bob' AS user, 'up' AS item, 2 AS rating"
            )
            assert +Import(source).run(store) == {"added": 1}
    assert run(url, "SELECT count(*) FROM penchant_ratings") == [(2,)]


def test_an_import_leaves_nothing_on_a_pooled_connection(postgres, url, tmp_path):
    left = "SELECT current_setting('work_mem'), count(*) FROM pg_class WHERE relpersistence = 't'"
    with pgbouncer(postgres, url, 1) as pooled, open_store(Settings(database_url=pooled)) as store:
        before = run(pooled, left)
        assert load(store, tmp_path, "ann,dune,4\nbob,dune,2\n") == {"added": 2}
        with pytest.raises(PenchantError, match="--replace"):
            load(store, tmp_path, "ann,dune,5\n", Policy())
        assert load(store, tmp_path, "ann,dune,5\n") == {"replaced": 1, "removed": 1}
        assert run(pooled, left) == before


def test_the_service_runs_through_a_pooler(postgres, url, tmp_path):
    with pgbouncer(postgres, url, 4) as pooled, running_service(tmp_path, database_url=pooled) as service:
        service.stock()
        with ThreadPoolExecutor(2) as pool:
            importing = pool.map(
                lambda n: load(service.store, tmp_path, f"u{n},sf-0,4\n", Policy()), range(2)
            )
            for n in range(20):
                service.api.rate("ann", f"sf-{n % 12}", 5)
                assert service.api.predict("ann", "sf-1")["source"] == "personal"
            assert list(importing) == [{"added": 1}] * 2
        assert service.api.ratings_of("u1") == {"sf-0": 4}


def test_two_first_imports_may_run_side_by_side(url, tmp_path, monkeypatch):
    def change_together(*arguments):
        both_have_compared.wait(60)
        return change(*arguments)

    with open_store(Settings(database_url=url)) as store, ThreadPoolExecutor(2) as pool:
        catalogue.edit(store, [Edit("dune", {})])
        both_have_compared, change = threading.Barrier(2), store.change
        monkeypatch.setattr(store, "change", change_together)
        loads = pool.map(lambda user: load(store, tmp_path, f"{user},dune,4\n", Policy()), ["ann", "bob"])
        assert list(loads) == [{"added": 1}] * 2


def test_a_narrow_role_imports_or_is_told_what_it_lacks(postgres, url, tmp_path):
    role, name = f"role_{uuid.uuid4().hex}", url.rpartition("/")[2]
    settings = Settings(database_url=url.replace("penchant@", f"{role}@"))
    run(url, f"CREATE ROLE {role} LOGIN; REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC")
    with pytest.raises(PenchantError, match="permission denied for schema"):
        open_store(settings)
    open_store(Settings(database_url=url)).close()
    run(url, f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    with open_store(settings) as store:
        with pytest.raises(PenchantError, match="permission denied for table"):
            write(store, Rating("ann", "dune", 4))
        run(url, f"GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}")
        with pytest.raises(PenchantError, match="GRANT TEMPORARY"):
            load(store, tmp_path, "ann,dune,4\n")
        run(url, f"GRANT TEMPORARY ON DATABASE {name} TO {role}")
        assert load(store, tmp_path, "ann,dune,4\n") == {"added": 1}
