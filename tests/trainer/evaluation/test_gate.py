from dataclasses import replace

import numpy as np
import pytest

from penchant.model.ranker import ALL_TIME_RANKER
from penchant.synthetic import generate
from penchant.times import DAY
from penchant.trainer import rehearsal
from penchant.trainer.evaluation.gate import MOST_REFUSALS, Refusals
from penchant.trainer.evaluation.splits import hashed_part
from penchant.trainer.training import Previous
from tests.support.models import dated_events, dated_training, trained, with_rows

FRESH = np.random.default_rng(0).random(24_000) < 0.2
DATA = replace(generate(400, 200, 24_000).data, fresh=FRESH)


@pytest.fixture(scope="module")
def active():
    result = trained(DATA.take(~FRESH))
    return Previous(result.model, result.record, result.results)


def test_a_sound_version_passes_and_records_its_metrics(active):
    result = trained(DATA, previous=active)
    metrics = result.record["metrics"]
    assert result.rejection_reason is None
    assert metrics["model"]["rmse"] < metrics["biases"]["rmse"] < metrics["mean"]["rmse"]
    assert metrics["model"]["ndcg"] > metrics["popularity"]["ndcg"]


def test_a_version_worse_than_the_active_one_is_refused_but_not_for_ever(active):
    assert "the active version's" in trained(DATA, previous=active, rank=0).rejection_reason
    assert (
        trained(DATA, previous=replace(active, refusals=Refusals(MOST_REFUSALS)), rank=0).rejection_reason
        is None
    )


def test_a_refusal_counts_only_against_new_data():
    raters = np.arange(1000) % 100
    first = Refusals().after(raters, 10_000)
    assert first.counted == 1
    for more in ([], np.arange(20), np.arange(50_000) % 3 + 200):
        assert first.after(np.append(raters, more).astype(int), 10_000) == first
    assert first.after(np.tile(raters, 2), 10_000).counted == 2


def test_newcomers_who_spoil_the_model_are_not_its_judges():
    sparse = generate(400, 3000, 16_000).data
    before = trained(sparse)
    rows = np.arange(30_000)
    flooded = with_rows(sparse, 400 + rows // 300, rows % 300, 1 + 4 * (rows % 3 == 0))
    result = trained(flooded, previous=Previous(before.model, before.record, before.results))
    assert result.record["metrics"]["model"]["rmse"] < before.record["metrics"]["model"]["rmse"]
    assert "the active version's" in result.rejection_reason


def test_worse_lists_are_refused(active):
    rejection_reason = trained(
        DATA.take(~FRESH), previous=active, popularity=100, pickiness=0
    ).rejection_reason
    assert "NDCG@10" in rejection_reason
    assert "the active version's" in rejection_reason


def test_a_version_that_foresees_less_than_a_trending_list_is_refused(monkeypatch):
    data, before, users = dated_events(), dated_training(), np.arange(250)
    # Each day, everybody picks that day's new item.
    for day in range(6):
        times = data.times.max() + DAY + np.random.default_rng(day).permutation(250)
        data = with_rows(data, users, 240 + day, 5, times=times)
    previous = Previous(before.model, before.record, before.results)
    assert trained(data, previous=previous, sweeps=6).rejection_reason is None
    monkeypatch.setattr(rehearsal, "DEFAULT_RANKER", ALL_TIME_RANKER)
    monkeypatch.setattr(rehearsal, "_LEAST_EXAMPLES", len(data))
    reason = trained(data, previous=previous, sweeps=6).rejection_reason
    assert reason.startswith("in a replay")
    assert "a trending list's" in reason


def test_a_version_that_lost_many_ratings_may_be_worse(active):
    old = DATA.take(~FRESH)
    assert trained(old.take(old.users < 120), previous=active).rejection_reason is None


def test_the_held_out_ratings_are_a_fair_part_that_lasts():
    chosen = hashed_part(DATA.users, DATA.items, 2400)
    assert chosen.sum() == 2400
    for keys in (DATA.users, DATA.items):
        expected = np.bincount(keys) / 10
        deviations = (np.bincount(keys, chosen) - expected) / np.sqrt(0.9 * expected.clip(0.1))
        assert 0.8 < deviations.std() < 1.2
    before = hashed_part(DATA.users[~FRESH], DATA.items[~FRESH], (~FRESH).sum() // 10)
    assert chosen[~FRESH][before].mean() > 0.95


def test_a_version_worse_than_the_baselines_is_refused(active):
    stale = replace(DATA, fresh=np.zeros(len(DATA), bool))
    rejection_reason = trained(
        stale, preset="paper", previous=replace(active, results=None), epochs=1, step=1e-4
    ).rejection_reason
    assert "user and item averages" in rejection_reason


def test_an_active_version_gains_nothing_from_ratings_that_it_has_memorised():
    old = DATA.take(~FRESH)
    overfitted = trained(old, preset="paper", penalty=0, draw=0, epochs=150, members=1)
    previous = Previous(overfitted.model, overfitted.record, overfitted.results)
    imported_again = replace(old, fresh=np.ones(len(old), bool))
    assert trained(imported_again, previous=previous).rejection_reason is None
    assert trained(DATA, previous=previous).rejection_reason is None


def test_a_real_change_of_taste_passes(active):
    changed = replace(
        DATA, values=np.where(DATA.items % 2, 6 - DATA.values, DATA.values), fresh=DATA.items % 2 == 1
    )
    assert trained(changed, previous=active).rejection_reason is None
