"""A loaded snapshot owes nothing more to its files, and one machine holds it once."""

import fcntl
import os
from pathlib import Path

import numpy as np
import psutil
import pytest

from penchant.files.recommendations import recommendations
from penchant.settings import Settings
from penchant.snapshots import format
from penchant.snapshots.format import Damaged, Snapshot
from penchant.snapshots.storage import SnapshotStore
from penchant.trainer.background import job
from tests.support.damage import empty, flip_a_bit, overwrite
from tests.support.servers import wait_for
from tests.support.stored import full_disk

VALUES = np.arange(60_000, dtype=np.float32).reshape(-1, 4)
SNAPSHOT = Snapshot({"rows": VALUES, "columns": np.asfortranarray(VALUES)}, {})

on_linux = pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="Only Linux shares the memory.")
on_sqlite = pytest.mark.parametrize("database_url", [None])


def damage_all(settings, damage):
    files = list(SnapshotStore(settings).folder.glob("*/*/*.npy"))
    assert files
    for file in files:
        damage(file)


def copies_in(pid):
    """Return the inodes of the snapshots' memory files that a process has mapped."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return {line.split()[4] for line in lines if "memfd:penchant" in line}


@on_sqlite
def test_damage_in_place_changes_no_answer_of_a_running_server(trained, settings):
    server = trained.serve("--no-trainer")
    paths = ["/predict/u1/i2", "/recommend/u1", "/recommend/nobody", "/similar/i2"]
    before = [server.ok("GET", path) for path in paths]
    for damage in (overwrite, empty):
        damage_all(settings, damage)
        assert [server.ok("GET", path) for path in paths] == before


@on_linux
@on_sqlite
def test_workers_share_one_copy_and_let_go_of_the_last(trained, store, settings):
    server = trained.serve("--no-trainer", "--workers", 2)
    parent = psutil.Process(server.popen.pid)

    def held():
        return [copies for one in (parent, *parent.children()) if (copies := copies_in(one.pid))]

    wait_for(lambda: len(held()) == 2)
    first, second = held()
    assert first == second
    job.train_once(store, settings)
    wait_for(lambda: len(now := held()) == 2 and not first & set.union(*now))
    assert len(set.union(*held())) == 1


@on_sqlite
def test_an_export_and_a_training_outlast_damage(trained, store, settings, monkeypatch):
    expected, rows = (recommendations(settings, 3, "relevance") for _ in range(2))
    expected, train = list(expected), job.train

    def damage_and_train(data, request, previous, *more):
        before = previous.model.predict(1, 2)
        damage_all(settings, overwrite)
        assert previous.model.predict(1, 2) == before
        return train(data, request, previous, *more)

    monkeypatch.setattr(job, "train", damage_and_train)
    assert job.train_once(store, settings).version.number == 2
    assert list(rows) == expected


@pytest.fixture(params=["folder", "s3"])
def snapshot_store(request, tmp_path):
    url = request.getfixturevalue("s3").url if request.param == "s3" else None
    return SnapshotStore(Settings(data_dir=tmp_path, snapshot_url=url))


def test_the_bytes_that_were_verified_are_those_that_serve(snapshot_store, monkeypatch):
    path, checksum, _ = snapshot_store.save("epoch", SNAPSHOT)
    compare = format._compare

    def compare_and_damage(file, *checksums):
        compare(file, *checksums)
        overwrite(file)

    monkeypatch.setattr(format, "_compare", compare_and_damage)
    np.testing.assert_equal(snapshot_store.load(path, checksum).arrays, SNAPSHOT.arrays)


def test_damage_is_found_although_a_sound_copy_is_in_memory(tmp_path):
    snapshot_store = SnapshotStore(Settings(data_dir=tmp_path))
    path, checksum, _ = snapshot_store.save("epoch", SNAPSHOT)
    loaded = snapshot_store.load(path, checksum)
    flip_a_bit(snapshot_store.folder / path / "rows.npy")
    with pytest.raises(Damaged, match="rows"):
        snapshot_store.load(path, checksum)
    np.testing.assert_equal(loaded.arrays, SNAPSHOT.arrays)


@on_linux
def test_nobody_can_change_the_shared_memory_and_it_ends_with_its_arrays(snapshot_store, tmp_path):
    path, checksum, _ = snapshot_store.save("epoch", SNAPSHOT)
    first, second = snapshot_store.load(path, checksum), snapshot_store.load(path, checksum)
    places = [Path(place) for place in (tmp_path / "snapshot-memory").read_text().split()]
    assert places[0].samefile(places[1])
    for change in (empty, overwrite):
        with pytest.raises(PermissionError):
            change(places[0])
    first.arrays["rows"][:] = 0
    np.testing.assert_equal(second.arrays, SNAPSHOT.arrays)
    del first, second
    assert not any(place.exists() for place in places)


def test_a_load_needs_no_room_on_the_disk_and_no_other_process(tmp_path, monkeypatch):
    snapshot_store = SnapshotStore(Settings(data_dir=tmp_path))
    path, checksum, _ = snapshot_store.save("epoch", SNAPSHOT)
    with full_disk():
        np.testing.assert_equal(snapshot_store.load(path, checksum).arrays, SNAPSHOT.arrays)
    monkeypatch.setattr("penchant.snapshots.memory._PATIENCE", 0.05)
    with (tmp_path / "snapshot-memory").open("wb", buffering=0) as sharing_file:
        sharing_file.write(b"/proc/self/fd/0 \x00\xff nonsense")
        fcntl.flock(sharing_file, fcntl.LOCK_EX)
        np.testing.assert_equal(snapshot_store.load(path, checksum).arrays, SNAPSHOT.arrays)
