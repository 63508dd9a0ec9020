from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from penchant import times
from penchant.errors import PenchantError, Unavailable
from penchant.settings import Settings
from penchant.snapshots import format
from penchant.snapshots.format import Damaged, Missing, NewerFormat, Snapshot
from penchant.snapshots.storage import SnapshotStore
from tests.support.damage import DAMAGES
from tests.support.stored import full_disk

SNAPSHOT = Snapshot(
    {"users.factors": np.arange(60_000, dtype=np.float32).reshape(-1, 4), "none": np.empty((0, 3), np.int32)},
    {"revision": 7},
)


def assert_whole(snapshot, expected=SNAPSHOT):
    assert snapshot.facts == expected.facts
    np.testing.assert_equal(snapshot.arrays, expected.arrays)


@pytest.fixture(params=["folder", "s3"])
def machine(request, tmp_path):
    """Make the snapshot store of a machine with a data folder of its own."""
    url = request.getfixturevalue("s3").url if request.param == "s3" else f"file://{tmp_path}/shared"
    return lambda name: SnapshotStore(Settings(data_dir=tmp_path / name, snapshot_url=url))


def test_workers_on_another_machine_read_what_was_saved(machine):
    # Large enough to be uploaded in parts.
    large = Snapshot(SNAPSHOT.arrays | {"large": np.arange(1_500_000)}, {})
    path, checksum, size = machine("trainer").save("epoch", large)
    assert size > 12_000_000
    with ThreadPoolExecutor(3) as pool:
        for snapshot in pool.map(lambda _: machine("replica").load(path, checksum), range(3)):
            assert_whole(snapshot, large)


def test_a_sweep_spares_what_is_kept_or_may_be_about_to_be(machine, monkeypatch):
    snapshot_store = machine("trainer")
    with monkeypatch.context() as long_ago:
        long_ago.setattr(times, "now", lambda: 1_600_000_000_000)
        kept, abandoned, foreign = (
            snapshot_store.save(epoch, SNAPSHOT) for epoch in ("epoch", "epoch", "other")
        )
    pruned, unlisted = snapshot_store.save("epoch", SNAPSHOT), snapshot_store.save("epoch", SNAPSHOT)
    snapshot_store.sweep("epoch", kept={kept.path}, pruned={pruned.path})
    for stored in (kept, foreign, unlisted):
        assert_whole(machine("replica").load(stored.path, stored.checksum))
    for stored in (abandoned, pruned):
        with pytest.raises(Missing, match="missing"):
            snapshot_store.load(stored.path, stored.checksum)


@pytest.mark.parametrize("name", ["users.factors.npy", "manifest.json"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_is_refused(tmp_path, damage, name):
    snapshot_store = SnapshotStore(Settings(data_dir=tmp_path))
    path, checksum, _ = snapshot_store.save("epoch", SNAPSHOT)
    damage(snapshot_store.folder / path / name)
    with pytest.raises(Damaged, match=name):
        snapshot_store.load(path, checksum)


def test_a_newer_format_is_refused_by_name(machine, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(format, "FORMAT", 99)
        path, checksum, _ = machine("trainer").save("epoch", SNAPSHOT)
    with pytest.raises(NewerFormat, match=r"format 99.*Upgrade"):
        machine("replica").load(path, checksum)


def test_a_full_disk_leaves_no_part_of_a_snapshot(tmp_path):
    snapshot_store = SnapshotStore(Settings(data_dir=tmp_path))
    with pytest.raises(Unavailable, match="free space"), full_disk():
        snapshot_store.save("epoch", SNAPSHOT)
    assert not list(snapshot_store.folder.glob("*/*"))


def test_a_bad_copy_is_fetched_again_and_a_bad_object_is_refused(s3, tmp_path):
    snapshot_store = SnapshotStore(Settings(data_dir=tmp_path, snapshot_url=s3.url))
    path, checksum, _ = snapshot_store.save("epoch", SNAPSHOT)
    for damage in DAMAGES:
        damage(snapshot_store.folder / path / "users.factors.npy")
        assert_whole(snapshot_store.load(path, checksum))
    s3.client(s3.url).put(f"{path}/none.npy", b"altered")
    snapshot_store.trim_cache(kept=path)
    assert_whole(snapshot_store.load(path, checksum))
    snapshot_store.trim_cache(kept=None)
    with pytest.raises(Damaged, match=r"none\.npy"):
        snapshot_store.load(path, checksum)
    assert not list(snapshot_store.folder.glob("*/*"))


def test_wrong_credentials_are_an_outage_and_not_damage(s3, tmp_path, monkeypatch):
    path, checksum, _ = SnapshotStore(Settings(data_dir=tmp_path / "trainer", snapshot_url=s3.url)).save(
        "e", SNAPSHOT
    )
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(Unavailable, match="AWS_") as caught:
        SnapshotStore(Settings(data_dir=tmp_path, snapshot_url=s3.url)).load(path, checksum)
    assert "mistyped" not in str(caught.value)


def test_an_unknown_kind_of_url_is_refused():
    with pytest.raises(PenchantError, match="PENCHANT_SNAPSHOT_URL"):
        SnapshotStore(Settings(snapshot_url="ftp://127.0.0.1/snapshots"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AWS_ENDPOINT", "127.0.0.1:{port}"),
        ("AWS_ENDPOINT", "http://127.0.0.1:{port} "),
        ("AWS_ENDPOINT", "http://127.0.0.1:99999"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:{port}"),
        ("AWS_REGION", "eu-west-1\n"),
        ("AWS_ACCESS_KEY_ID", "penchant\n"),
    ],
)
def test_a_malformed_variable_is_refused_by_name(s3, tmp_path, monkeypatch, name, value):
    monkeypatch.setenv(name, value.format(port=s3.port))
    with pytest.raises(PenchantError, match=f"{name} must be"):
        SnapshotStore(Settings(data_dir=tmp_path, snapshot_url=s3.url)).save("epoch", SNAPSHOT)
