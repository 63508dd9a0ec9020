"""What the background trainer does after the gate has refused a version."""

import pytest

from penchant import times
from penchant.scale import Scale
from penchant.store import trainings, versions
from penchant.store.events import Rating
from penchant.store.scales import change_scale
from penchant.store.status import read_status
from penchant.trainer.background.job import train_once
from penchant.trainer.background.loop import Trainer
from penchant.trainer.evaluation import gate
from tests.support.stored import write, write_planted


@pytest.fixture
def trainer(store, settings, monkeypatch):
    """A trainer that never rests, and finds every version after the first two worse than the active one."""
    write_planted(store)
    for _ in range(2):
        train_once(store, settings)
    monkeypatch.setattr(gate, "_worse", lambda *_: True)
    monkeypatch.setattr(gate, "_compare", lambda *_: "it is worse")
    monkeypatch.setattr("penchant.trainer.background.loop.seconds_of_rest", lambda *_: 0)
    trainer = Trainer(store, settings.model_copy(update={"retrain_seconds": 1e-6, "keep_versions": 3}))
    trainer.renew_lease()
    rate_new_item(store, "first", 40)
    trainer.step()
    assert numbers(store) == (2, 3)
    return trainer


def rate_new_item(store, item, users):
    write(store, *(Rating(f"u{user}", item, 1 + user % 5) for user in range(users)))


def numbers(store):
    """Return the active version's and the newest one's."""
    return store.state().active_version, versions.list_versions(store)[0].number


def test_neither_time_nor_a_trickle_brings_another_training(trainer, store):
    for step in range(4):
        trainer.step()
        rate_new_item(store, f"item {step}", 3)
    assert numbers(store) == (2, 3)


def test_a_refusal_outlasts_its_snapshot(trainer, store, monkeypatch):
    trainings.request_training(store)
    trainer.step()
    in_a_year = times.now() + 365 * 86_400_000
    monkeypatch.setattr(times, "now", lambda: in_a_year)
    versions.mark_pruned(store, 3, 86_400_000, None)
    trainer.step()
    assert (numbers(store), len(read_status(store).versions)) == ((2, 4), 1)


def test_repetition_activates_nothing_and_pushes_no_good_version_out(trainer, store):
    for _ in range(4):
        rate_new_item(store, "first", 40)
        trainings.request_training(store)
        trainer.step()
    assert numbers(store) == (2, 7)
    assert [version.number for version in read_status(store).versions] == [7, 6, 2, 1]


def test_the_gate_gives_way_when_data_keeps_coming(trainer, store):
    for item, expected in [("second", (2, 4)), ("third", (2, 5)), ("fourth", (6, 6))]:
        rate_new_item(store, item, 40)
        trainer.step()
        assert numbers(store) == expected


def test_a_change_of_scale_does_not_open_the_gate(trainer, store):
    change_scale(store, Scale(0, 10))
    trainer.step()
    assert numbers(store) == (2, 4)
