"""Real trainer and service processes, and what can befall them."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from penchant import times
from penchant.snapshots.registry import prune
from penchant.snapshots.storage import SnapshotStore
from penchant.store import trainings, versions
from penchant.store.status import read_status
from penchant.trainer.background.job import train_once
from tests.support.damage import flip_a_bit, truncate
from tests.support.relay import Relay
from tests.support.servers import PATIENCE, wait_for
from tests.support.stored import full_disk, write_planted
from tests.trainer.background import interrupted_trainer


def serving(server):
    answer = server.ok("GET", "/recommend/u1", k=3)
    assert (answer["source"], len(answer["items"])) == ("personal", 3)
    return answer["model_version"]


def wait_until_serving(server, number):
    wait_for(lambda: serving(server) == number)


@contextmanager
def interrupted(installation, step, signal_name):
    command = [sys.executable, interrupted_trainer.__file__, step, signal_name]
    with subprocess.Popen(command, env=installation.env, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_trainer_killed_at_any_step_leaves_a_good_model(trained, store, settings, monkeypatch):
    trained.settings["keep_versions"] = 1
    server, snapshot_store = trained.serve("--no-trainer"), SnapshotStore(settings)
    expected = 1
    for step in interrupted_trainer.STEPS:
        trainings.request_training(store)
        with interrupted(trained, step, "SIGKILL") as trainer:
            assert trainer.wait(PATIENCE) == -signal.SIGKILL, trainer.stderr.read()
        expected += step in ("after the pointer has moved", "amid pruning")
        active = read_status(store).active
        assert active.number == expected
        snapshot_store.load(active.path, active.checksum)
        wait_until_serving(server, expected)

    server.ok("POST", "/ratings", [{"user": "new", "item": f"i{n}", "rating": 5} for n in range(9)])
    trained.start("trainer")
    wait_until_serving(server, expected + 1)
    an_hour_later = times.now() + 3_601_000
    monkeypatch.setattr(times, "now", lambda: an_hour_later)
    prune(store, snapshot_store, settings.model_copy(update={"keep_versions": 1}), None)
    assert list(snapshot_store.folder.glob("*/*")) == [snapshot_store.folder / read_status(store).active.path]


def test_a_trainer_paused_past_its_lease_publishes_nothing(trained, store):
    trainings.request_training(store)
    with interrupted(trained, "before the pointer's transaction", "SIGSTOP") as first:
        os.waitid(os.P_PID, first.pid, os.WSTOPPED | os.WEXITED)
        trained.settings["lease_seconds"] = 9
        second = trained.start("trainer")
        wait_for(lambda: store.state().active_version == 2)
        assert psutil.Process(second.popen.pid).nice() == min(os.nice(0) + 10, 19)
        first.send_signal(signal.SIGCONT)
        assert any("taken over the lease" in line for line in first.stderr)
    assert [version.number for version in versions.list_versions(store)] == [2, 1]
    trained.run("trainer", "--check")
    assert second.stop() == 0
    assert "No trainer is running" in trained.run("trainer", "--check", check=False).stderr


def test_damaged_snapshots_leave_the_last_good_model_until_a_new_one_comes(trained, store, settings):
    for damage in (truncate, flip_a_bit):
        folder = SnapshotStore(settings).folder / train_once(store, settings).version.path
        damage(max(folder.glob("*.npy"), key=lambda file: file.stat().st_size))
    server = trained.serve("--no-trainer")
    assert serving(server) == 1
    assert "Damaged" in trained.run("status").stdout
    trained.start("trainer")
    wait_until_serving(server, 4)


def test_a_full_disk_leaves_the_last_good_model_until_there_is_room(trained, store):
    server = trained.serve("--no-trainer")
    with interrupted(trained, "amid the arrays", "SIGSTOP") as trainer:
        trainings.request_training(store)
        os.waitid(os.P_PID, trainer.pid, os.WSTOPPED | os.WEXITED)
        with full_disk(trainer.pid):
            trainer.send_signal(signal.SIGCONT)
            assert any("Check its free space" in line for line in trainer.stderr)
            assert serving(server) == 1
        wait_until_serving(server, 2)


@pytest.mark.parametrize("database_url", [None])
def test_outages_of_s3_amid_publishing_and_loading_are_survived(
    s3, installation, store, settings, monkeypatch
):
    write_planted(store)
    with Relay(s3.port) as to_trainer, Relay(s3.port) as to_server:
        installation.settings |= {"database_url": f"sqlite:///{store.file}", "snapshot_url": s3.url}
        monkeypatch.setenv("AWS_ENDPOINT", to_trainer.url)
        installation.settings["data_dir"] = installation.folder / "trainer"
        installation.start("trainer")
        wait_for(lambda: store.state().active_version)
        monkeypatch.setenv("AWS_ENDPOINT", to_server.url)
        installation.settings["data_dir"] = installation.folder / "server"
        server = installation.serve("--no-trainer")
        half = read_status(store).active.size // 2

        with to_server.failing(after_bytes=half):
            with to_trainer.failing(after_bytes=half):
                trainings.request_training(store)
                wait_for(lambda: trainings.activity(store).failures)
                assert "PENCHANT_SNAPSHOT_URL" in trainings.activity(store).detail
                assert (serving(server), store.state().active_version) == (1, 1)
            wait_for(lambda: "bucket" in server.output())
            assert (serving(server), store.state().active_version) == (1, 2)
        wait_until_serving(server, 2)
        assert not any(version.damage for version in versions.list_versions(store))
