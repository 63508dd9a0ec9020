"""Processes that look for snapshots in the wrong place, and snapshots that are really gone."""

import shutil
from contextlib import suppress

import pytest

from penchant.errors import Unavailable
from penchant.service.live.loading import Loader
from penchant.snapshots.registry import load_snapshot
from penchant.snapshots.storage import SnapshotStore
from penchant.store import trainings, versions
from penchant.store.opening import open_store
from penchant.store.status import read_status
from penchant.trainer.background.job import train_once
from penchant.trainer.background.loop import Trainer
from tests.support.servers import wait_for
from tests.support.stored import write_planted

on_sqlite = pytest.mark.parametrize("database_url", [None])


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("penchant.snapshots.watch._GRACE_SECONDS", 0)
    for name in (
        "penchant.service.live.loading.LOOK_SECONDS",
        "penchant.trainer.background.loop.LOOK_SECONDS",
    ):
        monkeypatch.setattr(name, 0)
    monkeypatch.setattr("penchant.service.live.loading._RETRY_SECONDS", 0)


@pytest.fixture
def machine(settings, tmp_path):
    """Make the settings of a machine with a data folder of its own."""
    return lambda name, url: settings.model_copy(
        update={"data_dir": tmp_path / name, "snapshot_url": str(url)}
    )


def publish(store, settings, count=2):
    write_planted(store)
    return [train_once(store, settings).version for _ in range(count)][-1]


def is_unharmed(store):
    status = read_status(store)
    return not (status.training_requested or any(version.damage for version in status.versions))


def take_turns(*trainers):
    for _ in range(4):
        for trainer in trainers:
            trainer.watch.look()
            trainer.renew_lease()
            trainer.step()


@on_sqlite
def test_a_replica_with_a_mistyped_folder_is_not_ready_and_marks_nothing(trained, store, tmp_path):
    trained.settings["snapshot_url"] = tmp_path / "mistyped"
    server = trained.serve("--no-trainer", until="/health/live")
    assert is_unharmed(store)
    assert not server.is_ready()
    assert server.http.get("/predict/u1/i1").status_code == 503
    assert "PENCHANT_SNAPSHOT_URL" in server.output()
    (tmp_path / "mistyped").symlink_to(trained.data_dir / "snapshots")
    wait_for(server.is_ready)


@pytest.mark.parametrize("mistake", ["bucket", "prefix", "secret"])
def test_a_replica_with_a_wrong_s3_setting_marks_nothing(
    store, machine, s3, monkeypatch, no_waiting, mistake
):
    publish(store, machine("trainer", s3.url))
    url = {"bucket": s3.url.replace("snapshots", "snapshot"), "prefix": f"{s3.url}x"}.get(mistake, s3.url)
    if mistake == "secret":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    loader = Loader(store, SnapshotStore(machine("replica", url)))
    assert not any(loader.follow(2, None) for _ in range(8))
    loader.close()
    assert loader.is_behind(2)
    assert is_unharmed(store)


@on_sqlite
def test_without_the_right_to_list_a_missing_object_is_still_damage(store, machine, s3, monkeypatch):
    active = publish(store, machine("trainer", s3.url))
    s3.client(s3.url).delete(f"{active.path}/users.factors.npy")
    with s3.hiding_absence() as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT", endpoint)
        assert load_snapshot(store, SnapshotStore(machine("replica", s3.url))).version.number == 1
    status = read_status(store)
    assert (status.active.damage, status.training_requested) == ("users.factors.npy is missing", True)


@on_sqlite
def test_without_the_right_to_list_a_lost_snapshot_is_replaced(store, machine, s3, monkeypatch, no_waiting):
    settings = machine("trainer", s3.url)
    SnapshotStore(settings).remove(publish(store, settings, 1).path)
    with s3.hiding_absence() as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT", endpoint)
        with pytest.raises(Unavailable):
            load_snapshot(store, SnapshotStore(machine("replica", s3.url)))
    monkeypatch.setenv("AWS_ENDPOINT", s3.env["AWS_ENDPOINT"])
    take_turns(Trainer(store, settings))
    assert load_snapshot(store, SnapshotStore(machine("replica", s3.url))).version.number == 2


def test_a_trainer_starts_anew_when_the_whole_folder_is_gone(store, settings, no_waiting):
    publish(store, settings)
    shutil.rmtree(SnapshotStore(settings).folder)
    take_turns(Trainer(store, settings))
    assert load_snapshot(store, SnapshotStore(settings)).version.number == 3


def test_a_trainer_in_the_wrong_place_leaves_the_lease_to_another(
    store, settings, machine, tmp_path, no_waiting
):
    publish(store, settings)
    wrong = Trainer(store, machine("wrong", tmp_path / "mistyped"))
    wrong.renew_lease()
    trainings.request_training(store)
    take_turns(wrong, Trainer(store, settings))
    assert is_unharmed(store)
    assert load_snapshot(store, SnapshotStore(settings)).version.number == 3
    assert not (tmp_path / "mistyped").exists()


def test_a_trainer_that_was_alone_in_the_wrong_place_costs_no_good_version(
    store, settings, machine, tmp_path, no_waiting
):
    publish(store, settings, 1)
    take_turns(Trainer(store, machine("wrong", tmp_path / "mistyped")))
    assert store.state().active_version == 2
    assert load_snapshot(store, SnapshotStore(settings)).version.number == 1


@on_sqlite
def test_a_worker_speaks_up_for_a_snapshot_that_it_finds(trained, store):
    trained.serve("--no-trainer")
    versions.report_missing(store, read_status(store).active)
    wait_for(lambda: not versions.missed(store))


@on_sqlite
def test_a_lone_trainer_with_wrong_credentials_marks_nothing(store, machine, s3, monkeypatch, no_waiting):
    publish(store, machine("trainer", s3.url), 1)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    take_turns(Trainer(store, machine("wrong", s3.url)))
    assert is_unharmed(store)
    assert not trainings.activity(store).trainer_running


def test_a_trainer_that_keeps_failing_leaves_the_lease_to_another(store, settings, machine, monkeypatch):
    write_planted(store)
    monkeypatch.setattr("penchant.trainer.background.loop.seconds_of_rest", lambda *_: 0)
    take_turns(Trainer(store, machine("wrong", "/dev/null/snapshots")), Trainer(store, settings))
    assert (trainings.activity(store).failures, store.state().active_version) == (2, 1)


@pytest.mark.parametrize("comes_back", [False, True])
def test_an_older_version_serves_while_the_active_one_is_missed(
    store, settings, tmp_path, no_waiting, monkeypatch, comes_back
):
    folder = SnapshotStore(settings).folder / publish(store, settings).path
    folder.rename(tmp_path / "away")
    monkeypatch.setattr("penchant.snapshots.watch._GRACE_SECONDS", 600 * comes_back)
    loader = Loader(store, SnapshotStore(settings))
    assert loader.follow(2, None).version == 1
    loader.confirm()
    if comes_back:
        (tmp_path / "away").rename(folder)
    assert wait_for(lambda: loader.follow(2, None)).version == 1 + comes_back
    loader.close()
    assert is_unharmed(store) == comes_back


@on_sqlite
def test_a_trainer_outlasts_its_database_and_creates_none(store, settings, no_waiting):
    write_planted(store)
    with open_store(settings, create=False) as own:
        trainer = Trainer(own, settings)
        trainer.renew_lease()
        for file in settings.data_dir.glob("penchant.db*"):
            file.unlink()
        assert trainer.step() > 0
        with pytest.raises(Unavailable):
            trainer.renew_lease()
        with suppress(Unavailable):
            trainer.watch.look()
    assert not store.file.exists()
