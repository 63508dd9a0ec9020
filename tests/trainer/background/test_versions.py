from dataclasses import replace

import pytest

from penchant import times
from penchant.errors import PenchantError
from penchant.scale import Scale
from penchant.settings import Settings
from penchant.snapshots import registry
from penchant.snapshots.registry import load_snapshot
from penchant.snapshots.storage import SnapshotStore
from penchant.store import trainings, versions
from penchant.store.erasure import erase_users
from penchant.store.events import Rating, Seen
from penchant.store.restoring import renew_epoch
from penchant.store.scales import change_scale
from penchant.store.status import read_status
from penchant.store.trainings import LeaseLost, Outcome
from penchant.store.versions import NoSuchVersion, Superseded
from penchant.trainer.background import job
from penchant.trainer.background.job import train_once
from penchant.trainer.background.loop import Trainer
from penchant.trainer.options import TrainingOptions, TrainingRequest
from penchant.trainer.workers import open_workers
from tests.support.damage import truncate
from tests.support.servers import wait_for
from tests.support.stored import write, write_planted


@pytest.fixture
def snapshot_store(settings, store):
    write_planted(store)
    return SnapshotStore(settings)


def on_disk(snapshot_store):
    return {f"{folder.parent.name}/{folder.name}" for folder in snapshot_store.folder.glob("*/*")}


def after_fitting(monkeypatch, act):
    """Call `act` with each training's result, before that is published. It may return another."""
    train = job.train

    def train_and_act(*arguments):
        trained = train(*arguments)
        result = act(trained)
        return result if isinstance(result, type(trained)) else trained

    monkeypatch.setattr(job, "train", train_and_act)


def test_a_pin_outlasts_trainings_and_pruning_until_it_is_released(store, settings, snapshot_store):
    settings = settings.model_copy(update={"keep_versions": 2})
    for _ in range(2):
        train_once(store, settings)
    registry.activate(store, snapshot_store, 1)
    assert [train_once(store, settings).outcome for _ in range(2)] == [Outcome.held] * 2
    status = read_status(store)
    assert [version.number for version in status.versions] == [4, 3, 1]
    assert on_disk(snapshot_store) == {version.path for version in status.versions}
    assert load_snapshot(store, snapshot_store).version.number == 1
    for number, fate in [(2, "pruned"), (10**30, "does not exist")]:
        with pytest.raises(NoSuchVersion, match=fate):
            registry.activate(store, snapshot_store, number)

    assert versions.release(store)
    assert read_status(store).training_requested
    train_once(store, settings)
    status = read_status(store)
    assert (status.active.number, len(status.versions), status.training_requested) == (5, 2, False)


def test_snapshots_expire_except_the_active_one(store, settings, snapshot_store, monkeypatch):
    newest = [train_once(store, settings) for _ in range(2)][-1].version
    monkeypatch.setattr(times, "now", lambda: newest.created_at + 31 * 86_400_000)
    registry.prune(store, snapshot_store, settings, None)
    assert on_disk(snapshot_store) == {newest.path}


def test_damage_gives_the_newest_sound_version_and_ends_a_pin(store, settings, snapshot_store):
    second = [train_once(store, settings) for _ in range(3)][1].version
    registry.activate(store, snapshot_store, 2)
    truncate(next((snapshot_store.folder / second.path).glob("*.npy")))
    assert load_snapshot(store, snapshot_store).version.number == 1
    assert read_status(store).training_requested
    with pytest.raises(NoSuchVersion, match="damaged"):
        registry.activate(store, snapshot_store, 2)
    assert train_once(store, settings).outcome == Outcome.activated
    assert second.path not in on_disk(snapshot_store)


def test_the_gate_binds_only_the_background_trainer(store, settings, snapshot_store, monkeypatch):
    after_fitting(monkeypatch, lambda trained: replace(trained, rejection_reason="it is worse"))
    trainings.hold_lease(store, "me", 600)
    outcomes = [train_once(store, settings, holder=holder).outcome for holder in ("me", "me", "me")]
    assert outcomes == [Outcome.activated, Outcome.refused, Outcome.refused]
    assert "it is worse" in trainings.activity(store).detail
    assert train_once(store, settings).outcome == Outcome.activated


def test_the_gate_does_not_keep_a_damaged_version_active(store, settings, snapshot_store, monkeypatch):
    active = [train_once(store, settings) for _ in range(2)][1].version
    truncate(snapshot_store.folder / active.path / "manifest.json")
    after_fitting(monkeypatch, lambda trained: replace(trained, rejection_reason="it is worse"))
    trainings.hold_lease(store, "me", 600)
    assert train_once(store, settings, holder="me").outcome == Outcome.activated


def test_a_rating_written_during_a_training_counts_as_not_learned(
    store, settings, snapshot_store, monkeypatch
):
    after_fitting(monkeypatch, lambda _: write(store, Rating("late", "i1", 5)))
    assert train_once(store, settings).version.rating_count == 400
    assert read_status(store).events_since == 1


@pytest.mark.parametrize(
    ("meanwhile", "error"),
    [
        (
            lambda store: (trainings.release_lease(store, "me"), trainings.hold_lease(store, "you", 600)),
            LeaseLost,
        ),
        (lambda store: versions.pin(store, 1), Superseded),
        (lambda store: (renew_epoch(store), trainings.hold_lease(store, "me", 600)), Superseded),
    ],
)
def test_an_overtaken_training_publishes_nothing(
    store, settings, snapshot_store, monkeypatch, meanwhile, error
):
    before = {train_once(store, settings).version.path for _ in range(2)}
    trainings.hold_lease(store, "me", 600)
    after_fitting(monkeypatch, lambda _: meanwhile(store))
    with pytest.raises(error):
        train_once(store, settings, holder="me")
    assert on_disk(snapshot_store) == before
    assert len(versions.list_versions(store)) == 2


def test_progress_is_stored_while_a_training_runs(store, settings, snapshot_store, monkeypatch):
    after_fitting(monkeypatch, lambda _: wait_for(lambda: trainings.activity(store).stage))
    train_once(store, settings)
    assert trainings.activity(store).stage is None


def test_a_lease_has_one_holder_until_it_runs_out(store):
    assert trainings.hold_lease(store, "first", 600)
    assert not trainings.hold_lease(store, "second", 600)
    trainings.report_progress(store, "Fitting", 0.5)
    assert trainings.hold_lease(store, "first", -1)
    assert trainings.hold_lease(store, "second", 600)
    last = trainings.activity(store)
    assert (last.stage, last.outcome, last.failures) == (None, "failed", 1)
    with pytest.raises(LeaseLost):
        versions.mark_pruned(store, 1, 0, "first")


def test_the_scale_changes_to_any_that_the_ratings_fit(store, settings, snapshot_store):
    train_once(store, settings)
    with pytest.raises(PenchantError, match=r"leaves out \d+ ratings \(from 5 to 5\)"):
        change_scale(store, Scale(0, 4))
    change_scale(store, Scale(0, 10))
    assert read_status(store).training_requested
    train_once(store, settings)
    assert load_snapshot(store, snapshot_store).model.scale == Scale(0, 10)


def test_the_trainer_rests_after_a_failure(store, settings, snapshot_store, monkeypatch):
    after_fitting(monkeypatch, lambda _: 1 / 0)
    trainer = Trainer(store, settings)
    trainer.renew_lease()
    monkeypatch.setattr("penchant.trainer.background.schedule._SHORTEST_REST", 300)
    assert all(trainer.step() > 0 for _ in range(5))
    last = trainings.activity(store)
    assert (last.failures, last.outcome, last.detail) == (1, "failed", "ZeroDivisionError: division by zero")


@pytest.mark.parametrize(("chosen", "expected"), [({}, [4, 3]), ({"threads": 4}, [4, 4])])
def test_the_trainer_leaves_a_processor_to_a_model_that_serves(
    store, settings, snapshot_store, monkeypatch, chosen, expected
):
    def open_counted(threads, scheduler):
        used.append(threads)
        return open_workers(threads, scheduler)

    used = []
    monkeypatch.setattr("penchant.trainer.background.job.open_workers", open_counted)
    settings = Settings.model_construct(set(chosen), **dict(settings) | {"threads": 4})
    for _ in expected:
        trainings.request_training(store)
        trainer = Trainer(store, settings)
        trainer.renew_lease()
        trainer.step()
        trainings.release_lease(store, trainer.holder)
    assert used == expected


def test_no_model_outlives_the_last_rating(store, settings, snapshot_store):
    train_once(store, settings)
    erase_users(store, [f"u{user}" for user in range(40)])
    trainer = Trainer(store, settings)
    trainer.renew_lease()
    trainer.step()
    assert (load_snapshot(store, snapshot_store), on_disk(snapshot_store)) == (None, set())
    with pytest.raises(PenchantError, match="no ratings"):
        train_once(store, settings)


def test_the_trainer_learns_from_seen_events_alone_until_only_dismissals_are_left(store, settings):
    def step():
        trainer = Trainer(store, settings)
        trainer.renew_lease()
        trainer.step()
        trainings.release_lease(store, trainer.holder)
        return load_snapshot(store, SnapshotStore(settings))

    write(store, Seen("ann", "i0", dismissed=True))
    assert step() is None
    write(store, *(Seen(f"u{user}", f"i{user % 3 + 3 * n}") for user in range(50) for n in range(6)))
    serving = step()
    assert (serving.version.trained_on, serving.model.predicts_ratings) == ("300 seen events", False)
    write(store, Rating("u0", "i1", 5))
    assert step().version.number == serving.version.number
    write(store, *(Rating(f"u{user}", "i1", 4) for user in range(1, 20)))
    assert step().model.predicts_ratings
    erase_users(store, [f"u{user}" for user in range(50)])
    assert step() is None


def test_the_chosen_model_outlives_a_change_of_scale(store, settings, snapshot_store):
    train_once(store, settings, TrainingRequest(TrainingOptions(overrides={"rank": "2"})))
    change_scale(store, Scale(0, 10))
    assert train_once(store, settings).version.record["choice"]["overrides"] == {"rank": "2"}
