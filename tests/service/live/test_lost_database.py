"""A 200 means stored in the database that the next start opens, and workers follow that database."""

import os
import sqlite3
import subprocess
from contextlib import ExitStack, closing, contextmanager, suppress

import psutil
import pytest

from penchant.settings import Settings
from penchant.store.events import Rating
from penchant.store.opening import open_store
from tests.support.client import Client
from tests.support.servers import wait_for
from tests.support.stored import stored_ratings, write

RATING = {"user": "bob", "item": "dune", "rating": 2}


@contextmanager
def paused(server):
    process = psutil.Process(server.popen.pid)
    process.suspend()
    yield
    process.resume()


def copy_sqlite(source, target):
    with closing(sqlite3.connect(source)) as reading, closing(sqlite3.connect(target)) as writing:
        reading.backup(writing)


def remove_files(installation, pattern):
    for file in installation.data_dir.glob(pattern):
        file.unlink()


def stored(installation):
    with open_store(Settings(data_dir=installation.data_dir)) as store:
        return stored_ratings(store)


@pytest.mark.parametrize("way", ["standby", "written over", "moved over", "all replaced"])
def test_a_return_to_an_older_copy_gives_nobody_anothers_ratings(installation, request, way):
    with ExitStack() as stack:
        file, copy = installation.data_dir / "penchant.db", installation.folder / "copy.db"
        if way == "standby":
            postgres = request.getfixturevalue("postgres")
            installation.settings["database_url"] = stack.enter_context(postgres.database())
        settings = Settings(
            data_dir=installation.data_dir, database_url=installation.settings.get("database_url")
        )
        with open_store(settings) as store:
            write(store, Rating("old", "dune", 3))
        fail_over = postgres.standby(settings.database_url) if way == "standby" else copy_sqlite(file, copy)
        server = installation.serve("--no-trainer")
        api = stack.enter_context(Client(server.url, installation.key))
        api.rate("ann", "heat", 5)
        assert api.ratings_of("ann") == {"heat": 5}

        with paused(server):
            if way == "standby":
                fail_over()
            elif way == "written over":
                copy_sqlite(copy, file)
            else:
                with open_store(Settings(database_url=f"sqlite:///{copy}")) as store:
                    write(store, Rating("bob", "up", 1))
                remove_files(installation, "penchant.db*" if way == "all replaced" else "penchant.db")
                copy.rename(file)
            if way in ("standby", "written over"):
                # This gets the revision and the keys that ann's rating had.
                with open_store(settings) as store:
                    write(store, Rating("bob", "up", 1))
        wait_for(lambda: api.http.get("/items/up").is_success, 20)
        assert (api.ratings_of("ann"), api.ratings_of("bob")) == ({}, {"up": 1})
        api.rate("cy", "up", 4)
        server.kill()
        with open_store(settings) as store:
            assert stored_ratings(store) == {("old", "dune"): 3, ("bob", "up"): 1, ("cy", "up"): 4}


@pytest.mark.parametrize("loss", ["penchant.db*", "penchant.db", "folder", "database"])
def test_without_its_database_a_server_refuses_writes_and_creates_none(installation, request, loss):
    if loss == "database":
        postgres = request.getfixturevalue("postgres")
        postgres.execute("CREATE DATABASE short_lived")
        installation.settings["database_url"] = postgres.url("short_lived")
    server = installation.serve("--no-trainer")
    server.ok("POST", "/ratings", RATING)
    if loss == "penchant.db":
        installation.run("backup", "backup.db")
    if loss == "database":
        postgres.execute("DROP DATABASE short_lived WITH (FORCE)")
    elif loss == "folder":
        installation.data_dir.rename(installation.folder / "moved")
    else:
        remove_files(installation, loss)

    assert {server.http.post("/ratings", json=RATING).status_code for _ in range(20)} == {503}
    assert server.http.delete("/users/bob").status_code == 503
    wait_for(lambda: not server.is_ready(), 20)
    assert any(line["level"] == "error" and "database" in line["message"] for line in server.logs())
    assert not (installation.data_dir / "penchant.db").exists()

    if loss == "database":
        postgres.execute("CREATE DATABASE short_lived")
        assert server.http.post("/ratings", json=RATING).status_code == 503
    if loss == "folder":
        (installation.folder / "moved").rename(installation.data_dir)
    elif loss == "penchant.db":
        installation.run("restore", "backup.db")
    else:
        installation.run("migrate")
    wait_for(server.is_ready, 20)
    assert len(server.ok("GET", "/users/bob/ratings")["ratings"]) == (loss in ("folder", "penchant.db"))
    server.ok("POST", "/ratings", RATING)
    if loss == "database":
        postgres.execute("DROP DATABASE short_lived WITH (FORCE)")


@pytest.mark.parametrize("pattern", ["penchant.db-wal", "penchant.db-*"])
def test_a_deleted_log_loses_no_write(installation, pattern):
    server = installation.serve("--no-trainer", "--workers", 2)
    with Client(server.url, installation.key, keep_alive=False) as api:
        for n in range(20):
            if n == 10:
                remove_files(installation, pattern)
            wait_for(lambda: api.http.post("/ratings", json=RATING | {"user": n}).is_success, 20)  # noqa: B023
    server.kill()
    assert len(stored(installation)) == 20


def test_a_restarted_worker_or_trainer_creates_no_database(installation):
    def children():
        return [line["child_pid"] for line in server.logs() if "child_pid" in line]

    server = installation.serve("--workers", 2)
    wait_for(lambda: len(children()) == 2)
    remove_files(installation, "penchant.db*")
    for pid in children():
        with suppress(psutil.NoSuchProcess):
            psutil.Process(pid).kill()
    file = installation.data_dir / "penchant.db"
    wait_for(lambda: file.exists() or server.output().count("Cannot open the database") >= 2)
    assert not file.exists()


def test_a_read_only_folder_refuses_writes(installation):
    server = installation.serve("--no-trainer")
    with read_only(installation.data_dir):
        assert server.http.post("/ratings", json=RATING).status_code == 503
        assert not server.is_ready()
        assert server.ok("GET", "/users/bob/ratings")["ratings"] == []
    assert server.is_ready()
    server.ok("POST", "/ratings", RATING)


@contextmanager
def read_only(folder):
    """Root ignores permissions, but not the flag that makes a folder immutable."""
    tool, lock, unlock = ("chattr", "+i", "-i") if os.geteuid() == 0 else ("chmod", "u-w", "u+w")
    if subprocess.run([tool, lock, folder]).returncode:
        pytest.skip("needs a file system with immutable folders")
    try:
        yield
    finally:
        subprocess.run([tool, unlock, folder], check=True)
