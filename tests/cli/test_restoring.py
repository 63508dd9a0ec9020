import re
import subprocess
from pathlib import Path

import pytest

from penchant.errors import PenchantError
from penchant.snapshots.storage import SnapshotStore
from penchant.store.events import Rating
from penchant.store.opening import open_store
from penchant.store.restoring import restore
from penchant.store.sqlite import back_up
from penchant.store.status import read_status
from penchant.trainer.background.job import train_once
from tests.support.servers import PENCHANT, wait_for
from tests.support.stored import stored_ratings, write

on_sqlite = pytest.mark.parametrize("database_url", [None])


def test_the_manuals_recipe_restores_under_a_running_service(trained, store, settings, request):
    path = [PENCHANT.parent] + ([] if store.file else [request.getfixturevalue("postgres").binaries])
    page = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    section = page.split("### SQLite" if store.file else "### PostgreSQL")[1]
    save, load = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[:2]

    def run(script):
        env = trained.env | {"PATH": ":".join(map(str, [*path, trained.env["PATH"]]))}
        subprocess.run(["sh", "-ec", script], env=env, cwd=trained.folder, check=True)

    def source(user):
        return server.ok("GET", f"/predict/{user}/i1")["source"]

    server, before = trained.serve("--no-trainer"), stored_ratings(store)
    run(save)
    # After the restore, this user's key goes to somebody else.
    write(store, *(Rating("lost", f"i{n}", 5) for n in range(9)))
    train_once(store, settings)
    wait_for(lambda: source("lost") == "personal")
    run(load)

    assert stored_ratings(store) == before
    assert not list(SnapshotStore(settings).folder.glob("*/*"))
    assert read_status(store).training_requested
    wait_for(lambda: source("u1") == "no_model")
    server.ok("POST", "/ratings", {"user": "heir", "item": "i2", "rating": 1})
    train_once(store, settings)
    wait_for(lambda: source("heir") == "personal")
    assert source("lost") == "item_average"


@on_sqlite
@pytest.mark.parametrize("fate", ["sound", "damaged", "lost"])
def test_a_restore_keeps_what_it_replaces(settings, tmp_path, fate):
    backup = tmp_path / "what?.db"
    with open_store(settings) as store:
        write(store, Rating("ann", "dune", 4))
        back_up(store.file, backup)
        write(store, Rating("bob", "dune", 2))
    if fate == "damaged":
        store.file.write_bytes(b"damaged" * 1000)
    elif fate == "lost":
        store.file.unlink()
    replaced = restore(settings, store.file, backup)
    with open_store(settings) as store, store.connect() as connection:
        assert stored_ratings(store) == {("ann", "dune"): 4}
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
    if fate == "sound":
        with open_store(
            settings.model_copy(update={"database_url": f"sqlite:///{replaced.kept_at}"})
        ) as kept:
            assert len(stored_ratings(kept)) == 2
    else:
        assert (
            replaced.kept_at is None
            if fate == "lost"
            else replaced.kept_at.read_bytes().startswith(b"damaged")
        )


@on_sqlite
def test_a_restore_reports_damage_that_only_an_index_shows(settings, tmp_path):
    with open_store(settings) as store:
        write(store, Rating("ann", "dune", 4))
        back_up(store.file, tmp_path / "backup.db")
    content = store.file.read_bytes()
    assert content.count(b"dune") == 2
    store.file.write_bytes(content.replace(b"dune", b"dunk", 1))
    assert restore(settings, store.file, tmp_path / "backup.db").was_damaged


@on_sqlite
def test_a_bad_backup_changes_nothing(store, settings, tmp_path):
    write(store, Rating("ann", "dune", 4))
    backup, before = tmp_path / "backup.db", store.state()
    back_up(store.file, backup)
    with pytest.raises(PenchantError, match="already exists"):
        back_up(store.file, backup)
    with pytest.raises(PenchantError, match="No such file or directory"):
        back_up(store.file, tmp_path / "absent/backup.db")
    for content in (backup.read_bytes()[:20_000], b"user,item,rating", b""):
        backup.write_bytes(content)
        with pytest.raises(PenchantError, match="Nothing was changed"):
            restore(settings, store.file, backup)
    assert store.state() == before
